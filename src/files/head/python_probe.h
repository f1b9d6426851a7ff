/*
 * Asks a Python where it finds its modules. A venv, conda, pyenv and each distribution have rules of their
 * own for that, and only the interpreter knows them.
 */
#ifndef FILES_HEAD_PYTHON_PROBE_H
#define FILES_HEAD_PYTHON_PROBE_H

#include "base/text.h"

/* Each is a list. The first four have one item at most. */
enum python_fact {
    PYTHON_EXECUTABLE, /* which differs from the program that was asked if that is a shim */
    PYTHON_LIBRARY,    /* the standard library's directory */
    PYTHON_PREFIX,
    PYTHON_USER_BASE, /* if packages in it are in use */
    PYTHON_PATH,      /* sys.path, and the directories that editable packages are mapped to */
    PYTHON_LOADED,    /* the modules that it imports by itself */
    PYTHON_BUILT_IN,
    PYTHON_FACT_COUNT
};

struct python_facts {
    struct strings of[PYTHON_FACT_COUNT];
};

/* Runs the program with these variables laid over our own. Returns NULL, or a message to free. */
char *python_probe(const char *program, const struct strings *env, uint32_t timeout,
                   struct python_facts *facts);
void python_facts_free(struct python_facts *facts);

#endif
