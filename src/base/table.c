#include "base/table.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"

struct table_entry {
    struct table_entry *next;
    uint32_t key_size, value_size;
    char bytes[]; /* key, value, NUL */
};

struct reader table_key(const char *text)
{
    return reader_of(text, strlen(text));
}

void table_free(struct table *table)
{
    for (size_t i = 0; i < table->bucket_count; i++)
        for (struct table_entry *entry = table->buckets[i], *next; entry; entry = next) {
            next = entry->next;
            free(entry);
        }
    free(table->buckets);
    *table = (struct table){0};
}

/* The pointer that leads to the key's entry, or the NULL that ends its bucket. */
static struct table_entry **find(const struct table *table, struct reader key)
{
    struct table_entry **at = &table->buckets[text_hash(key.data, key.size) & (table->bucket_count - 1)];
    while (*at && ((*at)->key_size != key.size || memcmp((*at)->bytes, key.data, key.size) != 0))
        at = &(*at)->next;
    return at;
}

static void grow(struct table *table)
{
    struct table old = *table;
    table->bucket_count = GREATER(4 * old.bucket_count, 16);
    table->buckets = mem_new(table->bucket_count, sizeof(struct table_entry *));
    for (size_t i = 0; i < old.bucket_count; i++)
        for (struct table_entry *entry = old.buckets[i], *next; entry; entry = next) {
            next = entry->next;
            entry->next = NULL;
            *find(table, reader_of(entry->bytes, entry->key_size)) = entry;
        }
    free(old.buckets);
}

void table_set(struct table *table, struct reader key, struct reader value)
{
    if (table->count >= table->bucket_count)
        grow(table);
    struct table_entry *entry = mem_resize(NULL, sizeof *entry + key.size + value.size + 1, 1);
    struct table_entry **at = find(table, key), *old = *at;
    *entry = (struct table_entry){old ? old->next : NULL, (uint32_t)key.size, (uint32_t)value.size};
    memcpy(entry->bytes, key.data, key.size);
    memcpy(entry->bytes + key.size, value.data, value.size);
    entry->bytes[key.size + value.size] = '\0';
    *at = entry;
    table->count += !old;
    free(old);
}

struct reader table_get(const struct table *table, struct reader key)
{
    struct table_entry *entry = table->count ? *find(table, key) : NULL;
    return entry ? reader_of(entry->bytes + entry->key_size, entry->value_size)
                 : (struct reader){"", 0, true};
}

void table_remove(struct table *table, struct reader key)
{
    struct table_entry **at = table->count ? find(table, key) : NULL, *entry = at ? *at : NULL;
    if (!entry)
        return;
    *at = entry->next;
    table->count--;
    free(entry);
}

void table_set_index(struct table *table, struct reader key, uint32_t index)
{
    table_set(table, key, reader_of(&index, sizeof index));
}

uint32_t table_get_index(const struct table *table, struct reader key)
{
    uint32_t index = NO_INDEX;
    struct reader found = table_get(table, key);
    if (!found.bad)
        memcpy(&index, found.data, sizeof index);
    return index;
}
