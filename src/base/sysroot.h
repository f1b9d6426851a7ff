/*
 * Paths that may lead into a sysroot: a directory that holds another system's files, as a cross compiler's
 * tree does. An absolute link in it starts at the sysroot, as it would on that system. A sysroot is given by
 * its real path, and "" stands for none.
 */
#ifndef BASE_SYSROOT_H
#define BASE_SYSROOT_H

#include <stdbool.h>
#include <sys/stat.h>

/* Is told of each step of a path by its real path. An absolute `target` of a link is a path of this host. */
typedef void sysroot_visitor(const char *path, const struct stat *status, const char *target);

bool sysroot_holds(const char *sysroot, const char *path);
/*
 * As realpath does, so it hands over a path or returns NULL with errno. A relative `path` starts at the real
 * directory `from`, or if that is NULL at the current one. `visit` may be NULL.
 */
char *sysroot_resolve(const char *sysroot, const char *from, const char *path, sysroot_visitor *visit);

#endif
