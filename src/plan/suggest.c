#include "plan/suggest.h"

#include <ctype.h>
#include <string.h>

#include "base/mem.h"

enum { LONGEST = 32 };

static int same(char a, char b)
{
    return tolower((unsigned char)a) == tolower((unsigned char)b);
}

/* Insertions, deletions, changes and swaps of neighbours. */
static unsigned distance(const char *a, size_t a_size, const char *b, size_t b_size)
{
    unsigned cost[LONGEST + 1][LONGEST + 1];
    for (unsigned i = 0; i <= a_size; i++)
        for (unsigned j = 0; j <= b_size; j++) {
            unsigned least = i + j;
            if (i && j)
                least = LESSER(LESSER(cost[i - 1][j], cost[i][j - 1]) + 1,
                               cost[i - 1][j - 1] + !same(a[i - 1], b[j - 1]));
            if (i > 1 && j > 1 && same(a[i - 1], b[j - 2]) && same(a[i - 2], b[j - 1]))
                least = LESSER(least, cost[i - 2][j - 2] + 1);
            cost[i][j] = least;
        }
    return cost[a_size][b_size];
}

void suggest_from(struct suggestion *best, const char *words)
{
    const char *typed = best->typed + strspn(best->typed, "-");
    size_t typed_size = strnlen(typed, LONGEST);
    for (size_t size; *words; words += size + (words[size] == ' ')) {
        size = strcspn(words, " ");
        size_t dashes = strspn(words, "-");
        unsigned edits = distance(typed, typed_size, words + dashes, LESSER(size - dashes, LONGEST));
        /* An abbreviation is as near as one slip. */
        if (typed_size >= 4 && strncmp(typed, words + dashes, typed_size) == 0)
            edits = LESSER(edits, 1);
        if (!best->word || edits < best->distance)
            *best = (struct suggestion){best->typed, words, (int)size, edits};
    }
}
