/* Strings, lists of strings, numbers in text, and text made safe to show. */
#ifndef BASE_TEXT_H
#define BASE_TEXT_H

#include "base/buffer.h"

/* An empty string, for a field that is not const. */
extern char text_none[1];

/* These three hand their result over. */
char *text_copy(const char *text);
char *text_format(const char *format, ...) PRINTF(1, 2);
char *text_vformat(const char *format, va_list args) PRINTF(1, 0);

/* In a function like printf: formats its arguments into a new string. */
#define FORMAT_INTO(text, format)                                                                            \
    do {                                                                                                     \
        va_list arguments;                                                                                   \
        va_start(arguments, format);                                                                         \
        (text) = text_vformat((format), arguments);                                                          \
        va_end(arguments);                                                                                   \
    } while (0)

bool text_equal(const char *a, const char *b);
/* Compares `size` bytes of a secret, in a time that does not tell how many of them are right. */
bool text_same_secret(const char *a, const char *b, size_t size);
bool text_starts(const char *text, const char *prefix);
/* The part of a path after its last slash. */
const char *text_base_name(const char *path);
/* The path of `name` in the directory that holds `path`. Handed over. */
char *text_sibling(const char *path, const char *name);
/* Decimal digits and nothing else, from `min` to `max`. */
bool text_number(const char *text, uint32_t min, uint32_t max, uint32_t *value);
/* The value of an environment variable, or NULL if it is unset or empty. */
const char *text_variable(const char *name);
/* 32-bit FNV-1a. */
uint32_t text_hash(const void *bytes, size_t size);

/* For a terminal: control characters and bytes that are not UTF-8 become \xNN. */
void put_printable(struct buffer *buffer, const char *bytes, size_t size);
/* A JSON string with its quotes; bytes that are not UTF-8 become U+FFFD. */
void put_json_string(struct buffer *buffer, const char *text);
/* "mpilite: ", the message made printable, and a newline. */
void put_message(struct buffer *buffer, const char *message);
/* Writes such a line to stderr. It may block, so it is not for an event loop. */
void complain(const char *format, ...) PRINTF(1, 2);

/* Owns its strings. Once one is added, `items` ends with NULL, as exec wants. A zeroed list is empty. */
struct strings {
    char **items;
    uint32_t count;
};

void strings_free(struct strings *list);
void strings_add(struct strings *list, const char *text);      /* copies */
void strings_take(struct strings *list, char *text);           /* takes over */
void strings_add_once(struct strings *list, const char *text); /* unless the list has it */
void strings_add_all(struct strings *list, const struct strings *more);
/* Adds the non-empty pieces of `text` between any of `separators`. */
void strings_split(struct strings *list, const char *text, const char *separators);
void strings_add_format(struct strings *list, const char *format, ...) PRINTF(2, 3);
bool strings_have(const struct strings *list, const char *text);
/* In a list of NAME=VALUE entries, the last value of that name, or NULL. */
const char *strings_value(const struct strings *list, const char *name);
/* The strings with `separator` between them, handed over. */
char *strings_join(const struct strings *list, const char *separator);
void put_strings(struct buffer *buffer, const struct strings *list);
struct strings get_strings(struct reader *reader);

#endif
