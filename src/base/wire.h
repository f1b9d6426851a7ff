/*
 * One function for each struct on the wire, in place of a put and a get that must be kept in step. Each call
 * here puts a field if the wire has a buffer, and otherwise gets it from the reader.
 */
#ifndef BASE_WIRE_H
#define BASE_WIRE_H

#include "base/text.h"

struct wire {
    struct buffer *out;
    struct reader *in;
};

/* A field of any integer type or bool, in as many bytes as it has. */
#define WIRE_NUMBER(wire, field)                                                                             \
    ((field) = (__typeof__(field))wire_number((wire), (uint64_t)(field), sizeof(field)))
/* An enum, in one byte. A value beyond `last` makes the reader bad. */
#define WIRE_CHOICE(wire, field, last) ((field) = wire_choice((wire), (field), (last)))
uint64_t wire_number(struct wire wire, uint64_t value, size_t size);
uint8_t wire_choice(struct wire wire, uint8_t value, uint8_t last);
/* The length of an array whose items take at least `item_size` bytes each. */
uint32_t wire_count(struct wire wire, uint32_t count, size_t item_size);

/* NULL travels as "". What is got is a copy, is borrowed from the reader, or is cut to fit `size`. */
void wire_text(struct wire wire, char **text);
const char *wire_borrowed_text(struct wire wire, const char *text);
void wire_fixed_text(struct wire wire, char *text, size_t size);
void wire_strings(struct wire wire, struct strings *list);

#endif
