/*
 * Ships a Python's standard library, and the modules that a command may import.
 *
 * A package is sent whole, but for its tests. In the user's own code every import counts. In an installed
 * package, only those count that run when it is imported, and what its record requires. So an optional
 * package that only some function would import stays on the head.
 */
#ifndef FILES_HEAD_SHIP_PYTHON_H
#define FILES_HEAD_SHIP_PYTHON_H

#include "mpilite.h"

struct shipped_python {
    char *executable;          /* the interpreter's absolute path */
    struct strings extensions; /* the compiled modules, whose libraries must go along */
};

/*
 * `arguments` follow the program's name, and end with NULL. `wrapper` is the text of the one that starts it,
 * or NULL. The result belongs to the caller. False after a message.
 */
bool ship_python(const struct app *app, const char *program, char *const *arguments, const char *wrapper,
                 struct shipped_python *result);

#endif
