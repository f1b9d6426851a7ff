/* Reads the imports in Python's source text. It does no I/O. */
#ifndef FILES_HEAD_PYTHON_IMPORTS_H
#define FILES_HEAD_PYTHON_IMPORTS_H

#include "base/text.h"

/*
 * Adds the dotted name of each module that the text may import, with the leading dots of a relative one.
 * `from a import b` gives a and a.b, since b may be a module. With `at_once`, it leaves out those that
 * importing the text does not run: in functions, under `if __name__`, and under `if TYPE_CHECKING`.
 */
void python_imports(const char *text, bool at_once, struct strings *names);

#endif
