/*
 * The order of a shipped program's library path. On the head each file may have its own RUNPATH, but on a
 * node the loader has one list of directories, and takes a name from the first that holds it.
 */
#ifndef FILES_HEAD_SHIP_ORDER_H
#define FILES_HEAD_SHIP_ORDER_H

#include "base/text.h"

/*
 * Sorts real directories so that each of `libraries`, which are paths in them, comes before any other shipped
 * file of its name. Returns NULL, or a message to free if no order does that.
 */
char *ship_order(struct strings *directories, const struct strings *libraries);

#endif
