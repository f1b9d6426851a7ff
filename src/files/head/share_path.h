/*
 * The guard of --share: finds what a node's path names on the head, or refuses it. A path is walked from its
 * export one name at a time, and no link is followed. So a node reaches nothing else, whatever it has renamed
 * or linked.
 */
#ifndef FILES_HEAD_SHARE_PATH_H
#define FILES_HEAD_SHARE_PATH_H

#include "base/file.h"
#include "mpilite.h"

enum share_use {
    USE_LOOK,   /* its status, or a link's target */
    USE_READ,   /* its contents */
    USE_CHANGE, /* its contents or attributes */
    USE_RENAME, /* its name: to make, move or remove that */
};

struct share_place {
    int directory;    /* that holds it, opened with O_PATH */
    const char *name; /* in that */
    char *path;       /* on the head */
    int file;         /* likewise the file itself, once that is settled; else -1 */
    bool may_change;
    bool is_public; /* it lies in an EXPORT_PUBLIC */
    bool hidden;    /* it lies at or below a dot name of the home, on the way to another export */
};

#define NO_SHARE_PLACE ((struct share_place){.directory = -1, .file = -1})

/* Once, in the helper. The exports are borrowed. */
void share_paths_start(const struct exports *exports, const char *home);
/* False with errno. Close the place in either case; that keeps errno. */
bool share_place_find(struct share_place *place, const char *path, enum share_use use);
/* The path by which a node would now ask for what is open on `fd`, in the export of `path`; or NULL. Handed
 * over. */
char *share_path_of(int fd, const char *path);
void share_place_close(struct share_place *place);
/* Opens the file with O_PATH, and a link as itself. Returns -1 with errno. */
int share_place_open(const struct share_place *place, struct stat *status);
/* Opens what an O_PATH descriptor stands for, which must be a regular file or a directory. */
int share_reopen(int fd, int flags);
/* The name of such a descriptor for calls that take only a path. It lasts until the next call. */
const char *share_name_of(int fd);

/* Whether a name in the directory at this place may be listed. `directory` is that one's status. */
bool share_place_lists(const struct share_place *place, const struct stat *directory, const char *name);
/* Whether every user may read such a file, or search such a directory. */
bool share_is_public(const struct stat *status);

#endif
