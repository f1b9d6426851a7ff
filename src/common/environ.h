/* Which variables belong to whom: the launcher forwards by these classes, and each node filters by them. */
#ifndef COMMON_ENVIRON_H
#define COMMON_ENVIRON_H

#include "base/text.h"

enum environ_class {
    ENVIRON_ORDINARY,
    ENVIRON_LOGIN,  /* tied to a host or a login: stays where it is */
    ENVIRON_DEVICE, /* forwarded, but not inside a scheduler's allocation */
    ENVIRON_STALE,  /* left by an enclosing job or step: removed everywhere */
};

/* `entry` is NAME or NAME=VALUE. */
enum environ_class environ_classify(const char *entry);

/*
 * The environment that a program's ranks share on this node: `login` without the stale variables
 * (if `bare`, only PATH and the login class), then `entries`. Each name stands once; later ones win.
 */
struct strings environ_merge(char *const *login, bool bare, const struct strings *entries);

/*
 * Sets entries that suit only this node and this program, and one that lists them. environ_merge leaves those
 * out, so that a spawn or a nested launcher does not take them for the user's choice.
 */
void environ_add_for_node(struct strings *list, const struct strings *entries);

#endif
