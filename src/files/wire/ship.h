/*
 * The staged directory and the shipped root lie elsewhere on each node. A rank that spawns names a program or
 * a directory by its own node's path, so that node turns it into one that means the same on all.
 */
#ifndef FILES_WIRE_SHIP_H
#define FILES_WIRE_SHIP_H

#include "mpilite.h"

/* This one is always the first option of a shipped loader. */
#define SHIP_LIBRARY_PATH "--library-path"
#define SHIP_ARGV0 "--argv0"
/* A node that has glibc's conversions at the head's path keeps to those, since its own programs obey this
 * too. */
#define SHIP_GCONV "GCONV_PATH"

/*
 * Each list has the path that ranks are given, and that path with its links resolved. It is empty for
 * none.
 */
struct node_paths {
    struct strings staged, shipped;
};

void wire_node_paths(struct wire wire, struct node_paths *paths);
void node_paths_free(struct node_paths *paths);

/* Rewrites the program and the directory of an app that a rank of `caller` spawns. It touches no file. */
void node_paths_translate(const struct node_paths *paths, const struct app *caller, struct app *app);

#endif
