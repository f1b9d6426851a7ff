/* The #! line of a script, and the interpreters that mpilite knows. */
#ifndef COMMON_SCRIPT_H
#define COMMON_SCRIPT_H

#include "base/text.h"

/* As the kernel reads it: the interpreter, and perhaps one argument. Empty for a file without #!. */
struct strings script_first_line(const char *path);
/* The interpreter's path. Behind env, it is sought in the directories of `search`. Handed over, or NULL. */
char *script_interpreter(const char *path, const char *search);
/* Whether a program is named python, python3, python3.12 or the like. */
bool script_is_python(const char *program);

#endif
