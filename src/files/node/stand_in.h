/*
 * The kernel cannot execute a shipped ELF file, whose loader is not at its path. So a stand-in takes the
 * file's name, and the file lies beside it as .NAME.elf. A stand-in's #! line names the keeper's own binary,
 * which reads the loader's command from the rest of it. No variable is needed, so the node's own programs are
 * not affected.
 */
#ifndef FILES_NODE_STAND_IN_H
#define FILES_NODE_STAND_IN_H

#include <sys/types.h>

#include "base/text.h"

/* Replaces the file at a real path. `command` is of loader_command. False with errno. */
bool stand_in_make(const char *path, const struct strings *command, bool takes_argv0);
/* The path of the ELF file for a stand-in at this one. Handed over. */
char *stand_in_elf_path(const char *path);
/* Puts a file with these contents and this mode in the place of another, which may be a link to the cache. */
bool replace_shipped_file(const char *path, struct reader contents, mode_t mode);

#endif
