/* Host names with ranges, such as n[01-03,7]: expanding them, and writing a set of names that way. */
#ifndef LAUNCHER_HOSTLIST_H
#define LAUNCHER_HOSTLIST_H

#include "mpilite.h"

/* Appends the names folded into ranges and joined by commas: n[03-07],gpu5. */
void hostlist_fold(const struct strings *names, struct buffer *out);

#endif
