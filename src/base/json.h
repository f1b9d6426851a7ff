/*
 * JSON lines: one flat object on each line. The first member opens an object, and json_end closes it. Keys
 * are plain words. Bytes of a text that are not UTF-8 become U+FFFD.
 */
#ifndef BASE_JSON_H
#define BASE_JSON_H

#include "base/text.h"

/* Writes only the key. The caller adds the value. */
void json_key(struct buffer *out, const char *key);
/* NULL is written as null. */
void json_text(struct buffer *out, const char *key, const char *text);
void json_number(struct buffer *out, const char *key, long long number);
void json_bool(struct buffer *out, const char *key, bool value);
void json_texts(struct buffer *out, const char *key, const struct strings *texts);
void json_numbers(struct buffer *out, const char *key, const uint32_t *numbers, size_t count);
void json_end(struct buffer *out);

#endif
