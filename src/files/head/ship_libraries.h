/* Ships a program's loader and all that it loads, and works out what the loader must be told on a node. */
#ifndef FILES_HEAD_SHIP_LIBRARIES_H
#define FILES_HEAD_SHIP_LIBRARIES_H

#include "base/libraries.h"
#include "mpilite.h"

struct program {
    char *path;            /* on the head */
    const struct app *app; /* whose variables it runs with */
    /*
     * A program is ASKED_FOR by the command line, so a library that it lacks refuses the job. One that is
     * NEEDED, as an interpreter, or that lies IN_A_TREE of --ship-also, gets a warning.
     */
    enum { ASKED_FOR, NEEDED, IN_A_TREE } reason;
    bool opens_also;           /* it may open the files of --ship-also with dlopen */
    bool yields;               /* see struct ship_program */
    struct strings extensions; /* Python's compiled modules */

    struct library_search search;
    struct libraries loads; /* none for a script */
    struct strings directories, by_name, variables, preloaded, with_rpath;
};

/* The files of --ship-also that are no programs. */
struct ship_plugins {
    struct strings asked_for, in_trees;
};

/* Fills `loads`. */
void program_read(struct program *program, bool from_sysroot);
bool program_is_dynamic(const struct program *program);
void program_free(struct program *program);

/* These three return false after a message. */
/* Ships a file at the path by which it was found. */
bool ship_at_its_path(const char *path);
bool ship_libraries(struct program *program, const struct ship_plugins *plugins);
/* `loading` holds the directories that its library path may have. This sorts them, and adds the rest. */
bool ship_note_loading(const struct program *program, struct ship_loading *loading);

#endif
