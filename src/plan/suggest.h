/* The known word that a mistyped one most likely meant. */
#ifndef PLAN_SUGGEST_H
#define PLAN_SUGGEST_H

/* Start with only `typed` set. Leading dashes and case do not count. */
struct suggestion {
    const char *typed;
    const char *word; /* the nearest so far: `size` bytes, borrowed */
    int size;
    unsigned distance; /* in edits */
};

/* Weighs each of `words`, which are joined by blanks. Of equals, the earliest stays. */
void suggest_from(struct suggestion *best, const char *words);

#endif
