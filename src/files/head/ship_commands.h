/*
 * Finds the programs that a job's ranks start in turn: interpreters, what wrappers run, and the programs of
 * --ship-also. The system's own tools, such as cat, are left to the node.
 */
#ifndef FILES_HEAD_SHIP_COMMANDS_H
#define FILES_HEAD_SHIP_COMMANDS_H

#include "files/head/ship_libraries.h"

struct programs {
    struct program **items; /* first one for each app */
    size_t count;
};

/* Each path is listed once beside the apps' own. */
struct program *programs_add(struct programs *programs, const struct app *app, const char *path);
/* Adds what an app's program starts. For a Python, it sets the program's path to the true interpreter's. */
void ship_commands_of_app(struct programs *programs, struct program *program);
/* The same for another program, whose arguments are not known. */
void ship_commands_of(struct programs *programs, struct program *program);
/* Adds only the interpreter, and only if that is a shell. */
void ship_shell_of(struct programs *programs, const struct program *script);

#endif
