/* The shipped root on this node, and the command that runs a program in it through its own loader. */
#ifndef FILES_NODE_LOADER_H
#define FILES_NODE_LOADER_H

#include "mpilite.h"

/* It lasts as long as the process. */
const char *shipped_root(void);
/* Puts the root before each absolute path in a list that is joined by ':'. Handed over. */
char *shipped_copies(const char *paths);
/* The same for a list of paths, which it joins. */
char *shipped_join_copies(const struct strings *paths);

enum { LOADER_LIBRARY_PATH = 3 };

/*
 * What to execute for the ELF file `program`, and then its arguments up to the program's path. Item
 * LOADER_LIBRARY_PATH is `library_path`. Empty if the file needs no loader, or none was shipped for it.
 */
struct strings loader_command(const struct ship_loading *loading, const char *library_path,
                              const char *program);

#endif
