/* Text files as editors and web pages leave them, turned into plain UTF-8 with newlines. */
#ifndef PLAN_TEXTFILE_H
#define PLAN_TEXTFILE_H

#include "base/text.h"

/* Hands the text over, or returns NULL if the bytes are not plain text. */
char *textfile_decode(const char *bytes, size_t size);
/* The same for a file or a pipe, with `*error` to free beside NULL. `kind` names the file in it. */
char *textfile_read(const char *kind, const char *path, char **error);
/* Cuts off the next line, less its comment after # or //. `*text` becomes NULL after the last. */
char *textfile_next_line(char **text);
/* Takes a message over, and puts "ORIGIN:LINE: " before it, or "ORIGIN: " if `line` is 0. NULL stays NULL. */
char *textfile_locate(const char *origin, uint32_t line, char *message);

#endif
