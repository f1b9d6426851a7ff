/* A growable queue of bytes, and a checked reader. Numbers are big-endian. A zeroed buffer is empty. */
#ifndef BASE_BUFFER_H
#define BASE_BUFFER_H

#include <stdarg.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/mem.h"

struct buffer {
    char *data;  /* the first byte not yet consumed */
    size_t size; /* bytes from there */
    char *block;
    size_t capacity;
};

/* Leaves the buffer empty and usable. */
void buffer_free(struct buffer *buffer);
/* Space for `size` more bytes at the end; the caller adds what it used to `buffer->size`. */
char *buffer_room(struct buffer *buffer, size_t size);
void buffer_consume(struct buffer *buffer, size_t size);
/* The contents with a NUL after them, borrowed until the next change. */
char *buffer_text(struct buffer *buffer);
/* The same, handed over; the buffer is left empty. */
char *buffer_take(struct buffer *buffer);

void put_raw(struct buffer *buffer, const void *bytes, size_t size);
void put_text(struct buffer *buffer, const char *text); /* without its NUL */
void put_format(struct buffer *buffer, const char *format, ...) PRINTF(2, 3);
void put_vformat(struct buffer *buffer, const char *format, va_list args) PRINTF(2, 0);
void put_number(struct buffer *buffer, uint64_t value, size_t size);
void put_u8(struct buffer *buffer, uint8_t value);
void put_u16(struct buffer *buffer, uint16_t value);
void put_u32(struct buffer *buffer, uint32_t value);
void put_u64(struct buffer *buffer, uint64_t value);
void put_bytes(struct buffer *buffer, const void *bytes, size_t size); /* u32 size, the bytes */
void put_string(struct buffer *buffer, const char *text); /* put_bytes with the NUL; NULL is sent as "" */

/* Borrowed bytes. A get past the end sets `bad`, and from then on every get yields 0 or "". */
struct reader {
    const char *data;
    size_t size;
    bool bad;
};

struct reader reader_of(const void *bytes, size_t size);
/* A copy of the bytes, in a buffer of its own. */
struct buffer buffer_of(struct reader bytes);
struct reader get_raw(struct reader *reader, size_t size);
uint64_t get_number(struct reader *reader, size_t size);
uint8_t get_u8(struct reader *reader);
uint16_t get_u16(struct reader *reader);
uint32_t get_u32(struct reader *reader);
uint64_t get_u64(struct reader *reader);
struct reader get_bytes(struct reader *reader);
const char *get_string(struct reader *reader);
/* A u32 count of items, refused unless that many of at least `item_size` bytes can follow. */
uint32_t get_count(struct reader *reader, size_t item_size);

#endif
