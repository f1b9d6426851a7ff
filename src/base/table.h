/* A hash table from byte strings to byte strings. It copies both. A zeroed table is empty. */
#ifndef BASE_TABLE_H
#define BASE_TABLE_H

#include "base/buffer.h"

struct table {
    struct table_entry **buckets;
    size_t bucket_count, count;
};

/* A string as a key. */
struct reader table_key(const char *text);
void table_free(struct table *table);
/* Adds or replaces. */
void table_set(struct table *table, struct reader key, struct reader value);
/* The value, with a NUL after it and borrowed until its key changes; `bad` if there is none. */
struct reader table_get(const struct table *table, struct reader key);
void table_remove(struct table *table, struct reader key);

/* For a table that finds things in an array: its values are indices. */
#define NO_INDEX UINT32_MAX
void table_set_index(struct table *table, struct reader key, uint32_t index);
uint32_t table_get_index(const struct table *table, struct reader key);

#endif
