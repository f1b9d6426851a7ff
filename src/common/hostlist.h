/* Host names with ranges, such as n[01-03,7]: expanding them, and writing a set of names that way. */
#ifndef COMMON_HOSTLIST_H
#define COMMON_HOSTLIST_H

#include "mpilite.h"

enum { MAX_HOST_NAME = 255 };

/* The length of the start of `text` that has none of `stops` outside brackets. */
size_t hostlist_span(const char *text, const char *stops);
/* Adds the non-empty pieces between the commas that stand outside brackets. */
void hostlist_split(const char *list, struct strings *pieces);
/* Adds the names that one pattern stands for, leftmost range slowest. Returns NULL, or a message to free. */
char *hostlist_expand(const char *pattern, struct strings *names);

/* Appends the names folded into ranges and joined by commas: n[03-07],gpu5. */
void hostlist_fold(const struct strings *names, struct buffer *out);

#endif
