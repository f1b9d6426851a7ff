/* In a helper on the head: answers one node's requests for one mount. Any request is safe. */
#ifndef FILES_HEAD_SHARE_ANSWER_H
#define FILES_HEAD_SHARE_ANSWER_H

#include "files/head/share_anchor.h"

/* Once, before the others. The exports are borrowed. */
void share_answers_start(const struct exports *exports, const char *home);
/* Appends the reply. */
void share_answer(struct reader request, struct buffer *reply);

/* The parts. Each handler returns false with errno. */

struct share_call {
    struct share_request request;
    struct share_place place;    /* of the request's path, if the handler's row asks for it */
    struct share_handle *handle; /* likewise */
    struct share_reply reply;
    struct buffer data; /* for the reply */
};

typedef bool share_handler(struct share_call *call);

/* share_software.c */
void share_software_start(const struct exports *exports);
share_handler share_list, share_entry, share_pin, share_chunk;

/* share_names.c. A node may not make a file that runs with the user's rights for others. */
mode_t share_safe_mode(uint32_t mode, bool is_directory);
share_handler share_stat, share_set, share_access, share_readlink, share_make, share_link, share_remove,
    share_rename, share_statfs;

/* share_handles.c */
struct share_handle {
    int fd; /* -1 if it is free */
    int flags;
    DIR *directory;
    uint64_t next_offset;     /* in the directory */
    struct stat status;       /* as it was opened */
    struct share_place place; /* without its descriptors */
};

/* NULL with errno if there is none. */
struct share_handle *share_handle_at(uint64_t number);
share_handler share_open, share_open_directory, share_read, share_read_directory, share_write, share_allocate,
    share_sync, share_flush, share_close;

/* share_locks.c */
share_handler share_lock, share_test_lock, share_flock;
/* Frees an owner's locks on the handle's file, or with NULL those that were taken through the handle. */
void share_locks_drop(const struct share_handle *handle, const uint64_t *owner);

#endif
