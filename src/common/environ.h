/*
 * A rank's variables. Each that mpilite chooses is set by environment_set, and is listed in one more
 * variable. So a spawn, or an mpilite that a rank starts, can tell them from the user's.
 */
#ifndef COMMON_ENVIRON_H
#define COMMON_ENVIRON_H

#include "base/table.h"
#include "base/text.h"

/* The launcher forwards the user's variables by these classes. */
enum environ_class {
    ENVIRON_ORDINARY,
    ENVIRON_LOGIN,     /* tied to a host or a login: stays where it is */
    ENVIRON_DEVICE,    /* forwarded, but not inside a scheduler's allocation */
    ENVIRON_ENCLOSING, /* any launcher or scheduler may leave it, and it misleads a new job: removed
                          everywhere */
};

/* `entry` is NAME or NAME=VALUE. */
enum environ_class environ_classify(const char *entry);
/*
 * The user's own among a process's variables: not ENVIRON_ENCLOSING, and not those that mpilite has set and
 * that still have that value.
 */
struct strings environ_of_user(char *const *entries);

enum origin {
    ORIGIN_USER,
    ORIGIN_DEFAULT, /* set only if the name has no value yet */
    ORIGIN_FORCED,
    /*
     * Forced, and it also holds for a job that the rank starts on the same node, as its GPUs do. A list that
     * mpilite adds to, such as PATH, needs this. If it replaces a value of the user's in the same
     * environment, that job's other nodes get the user's.
     */
    ORIGIN_NODE,
};

/* Each name stands once. A zeroed environment is empty. */
struct environment {
    struct strings entries; /* NAME=VALUE */
    uint8_t *origins;       /* for each entry */
    struct table places;    /* by name: the index of its entry */
};

/*
 * What a program starts from on this node: the user's own of `login` (if `bare`, only PATH and
 * ENVIRON_LOGIN), and then `given`, of which later ones win.
 */
struct environment environment_begin(char *const *login, bool bare, const struct strings *given);
void environment_free(struct environment *environment);
/* The format gives NAME=VALUE. */
void environment_set(struct environment *environment, enum origin origin, const char *format, ...)
    PRINTF(3, 4);
void environment_unset(struct environment *environment, const char *name);
/* Takes back each default whose name has a value in this list of NAME=VALUE. */
void environment_yield_to(struct environment *environment, const struct strings *others);
/*
 * For exec: the rank's own variables, those that it shares with others, and the list of mpilite's. The
 * entries are borrowed from both and from `list`. The caller frees the array and `list`.
 */
char **environment_join(const struct environment *shared, const struct environment *own, struct buffer *list);

void put_environment(struct buffer *buffer, const struct environment *environment);
struct environment get_environment(struct reader *reader);

#endif
