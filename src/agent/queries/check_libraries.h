/* --check PROGRAM on one node: the libraries that the program would load there. It runs in a helper. */
#ifndef AGENT_QUERIES_CHECK_LIBRARIES_H
#define AGENT_QUERIES_CHECK_LIBRARIES_H

#include "base/text.h"

/* Adds two cells for each library: its name, and the checksum that `add_up` gives or "" if it is missing. */
void check_libraries_describe(const char *program, const struct strings *env,
                              bool (*add_up)(const char *path, uint64_t *sum), struct strings *cells);

#endif
