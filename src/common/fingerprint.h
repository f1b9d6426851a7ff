/* Tells cheaply whether two hosts have the same file: by its size, and a checksum of its first and last part.
 */
#ifndef COMMON_FINGERPRINT_H
#define COMMON_FINGERPRINT_H

#include <stdbool.h>

/* Handed over. It is "" for a file that cannot be read. */
char *fingerprint_of(const char *path);
/* False if either is "", or if they are of programs for different CPU types. */
bool fingerprints_differ(const char *first, const char *second);

#endif
