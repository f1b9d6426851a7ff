/*
 * In the keeper: running what --ship has sent. A program runs through its own shipped loader, which is told
 * of the libraries by its arguments. So what the program starts in turn gets the node's libraries.
 */
#ifndef FILES_NODE_SHIPPED_H
#define FILES_NODE_SHIPPED_H

#include "mpilite.h"

/* A zeroed one stands for a job without --ship. */
struct shipped {
    char *scratch, *root, *sysroot; /* on this node */
    struct strings options;         /* the loader's */
    char *library_path;
    char *loader;        /* what to execute; NULL if the program runs by itself */
    struct strings argv; /* for that */
};

/* Takes the notes of files/wire/ship.h out of the app's variables, and sets those that they ask for. */
struct shipped shipped_read_notes(struct app *app);
/* The path of the shipped copy of the app's program, handed over; NULL if there is none. */
char *shipped_find_program(const struct shipped *shipped, const struct app *app);
/* Sets `loader` and `argv` if the program at `path` was shipped and needs one. NULL, or a message to free. */
char *shipped_choose_loader(struct shipped *shipped, struct app *app, const char *path);
void shipped_free(struct shipped *shipped);

#endif
