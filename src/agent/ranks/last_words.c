#include "agent/ranks/last_words.h"

#include <string.h>

/* An MPI library adds a page of its own to the program's message. */
enum { KEPT = 2 << 10 };

void last_words_add(struct buffer *words, const char *bytes, size_t size)
{
    size_t taken = LESSER(size, KEPT);
    buffer_consume(words, words->size - LESSER(words->size, KEPT - taken));
    put_raw(words, bytes + size - taken, taken);
}

bool last_words_miss_a_file(const struct buffer *words)
{
    static const char *const phrases[] = {"o such file or directory",
                                          "No module named",
                                          "annot open",
                                          "an't open",
                                          "Can't locate",
                                          "ould not open",
                                          ": not found",
                                          "command not found",
                                          "File does not exist",
                                          "open failed on a remote node"};
    for (size_t i = 0; i < COUNT(phrases) && words->size; i++)
        if (memmem(words->data, words->size, phrases[i], strlen(phrases[i])))
            return true;
    return false;
}
