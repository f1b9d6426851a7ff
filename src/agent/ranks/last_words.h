/* The end of what a rank has written, which may tell why it has failed. */
#ifndef AGENT_RANKS_LAST_WORDS_H
#define AGENT_RANKS_LAST_WORDS_H

#include "base/buffer.h"

void last_words_add(struct buffer *words, const char *bytes, size_t size);
/* Whether they say that a file, a library or a module was not found. */
bool last_words_miss_a_file(const struct buffer *words);

#endif
