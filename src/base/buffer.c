#include "base/buffer.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void buffer_free(struct buffer *buffer)
{
    free(buffer->block);
    *buffer = (struct buffer){0};
}

char *buffer_room(struct buffer *buffer, size_t size)
{
    size_t consumed = buffer->block ? (size_t)(buffer->data - buffer->block) : 0;
    if (buffer->block && size <= buffer->capacity - consumed - buffer->size)
        return buffer->data + buffer->size;
    if (consumed)
        memmove(buffer->block, buffer->data, buffer->size);
    /* Half as much again as is held, so that a busy queue does not move its bytes at every put. */
    size_t wanted = buffer->size + buffer->size / 2 + size + 64;
    if (!buffer->block || wanted > buffer->capacity) {
        buffer->block = mem_resize(buffer->block, wanted, 1);
        buffer->capacity = wanted;
    }
    buffer->data = buffer->block;
    return buffer->data + buffer->size;
}

void buffer_consume(struct buffer *buffer, size_t size)
{
    buffer->size -= size;
    buffer->data = buffer->size ? buffer->data + size : buffer->block;
}

char *buffer_text(struct buffer *buffer)
{
    *buffer_room(buffer, 1) = '\0';
    return buffer->data;
}

char *buffer_take(struct buffer *buffer)
{
    char *text = mem_copy(buffer->data, buffer->size);
    buffer_free(buffer);
    return text;
}

void put_raw(struct buffer *buffer, const void *bytes, size_t size)
{
    if (size)
        memcpy(buffer_room(buffer, size), bytes, size);
    buffer->size += size;
}

void put_text(struct buffer *buffer, const char *text)
{
    put_raw(buffer, text, strlen(text));
}

void put_vformat(struct buffer *buffer, const char *format, va_list args)
{
    enum { USUAL = 64 };
    va_list again;
    va_copy(again, args);
    int size = vsnprintf(buffer_room(buffer, USUAL), USUAL, format, args);
    if (size >= USUAL)
        vsnprintf(buffer_room(buffer, (size_t)size + 1), (size_t)size + 1, format, again);
    va_end(again);
    buffer->size += (size_t)GREATER(size, 0);
}

void put_format(struct buffer *buffer, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    put_vformat(buffer, format, args);
    va_end(args);
}

void put_number(struct buffer *buffer, uint64_t value, size_t size)
{
    char *room = buffer_room(buffer, size);
    for (size_t i = size; i-- > 0; value >>= 8)
        room[i] = (char)(value & 0xff);
    buffer->size += size;
}

void put_u8(struct buffer *buffer, uint8_t value)
{
    put_number(buffer, value, 1);
}

void put_u16(struct buffer *buffer, uint16_t value)
{
    put_number(buffer, value, 2);
}

void put_u32(struct buffer *buffer, uint32_t value)
{
    put_number(buffer, value, 4);
}

void put_u64(struct buffer *buffer, uint64_t value)
{
    put_number(buffer, value, 8);
}

void put_bytes(struct buffer *buffer, const void *bytes, size_t size)
{
    put_u32(buffer, (uint32_t)size);
    put_raw(buffer, bytes, size);
}

void put_string(struct buffer *buffer, const char *text)
{
    put_bytes(buffer, text ? text : "", text ? strlen(text) + 1 : 1);
}

struct reader reader_of(const void *bytes, size_t size)
{
    return (struct reader){bytes ? bytes : "", size, false};
}

struct buffer buffer_of(struct reader bytes)
{
    struct buffer buffer = {0};
    put_raw(&buffer, bytes.data, bytes.size);
    return buffer;
}

struct reader get_raw(struct reader *reader, size_t size)
{
    if (reader->bad || size > reader->size)
        return *reader = (struct reader){"", 0, true};
    struct reader part = reader_of(reader->data, size);
    reader->data = part.data + size;
    reader->size -= size;
    return part;
}

uint64_t get_number(struct reader *reader, size_t size)
{
    struct reader part = get_raw(reader, size);
    uint64_t value = 0;
    for (size_t i = 0; i < part.size; i++)
        value = value << 8 | (uint8_t)part.data[i];
    return value;
}

uint8_t get_u8(struct reader *reader)
{
    return (uint8_t)get_number(reader, 1);
}

uint16_t get_u16(struct reader *reader)
{
    return (uint16_t)get_number(reader, 2);
}

uint32_t get_u32(struct reader *reader)
{
    return (uint32_t)get_number(reader, 4);
}

uint64_t get_u64(struct reader *reader)
{
    return get_number(reader, 8);
}

struct reader get_bytes(struct reader *reader)
{
    return get_raw(reader, get_u32(reader));
}

const char *get_string(struct reader *reader)
{
    struct reader part = get_bytes(reader);
    if (part.size && !part.data[part.size - 1])
        return part.data;
    *reader = (struct reader){"", 0, true};
    return "";
}

uint32_t get_count(struct reader *reader, size_t item_size)
{
    uint32_t count = get_u32(reader);
    if (count <= reader->size / item_size)
        return count;
    *reader = (struct reader){"", 0, true};
    return 0;
}
