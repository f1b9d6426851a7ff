#include "base/wire.h"

#include <stdio.h>

uint64_t wire_number(struct wire wire, uint64_t value, size_t size)
{
    if (!wire.out)
        return get_number(wire.in, size);
    put_number(wire.out, value, size);
    return value;
}

uint8_t wire_choice(struct wire wire, uint8_t value, uint8_t last)
{
    value = (uint8_t)wire_number(wire, value, 1);
    if (wire.out || value <= last)
        return value;
    wire.in->bad = true;
    return 0;
}

uint32_t wire_count(struct wire wire, uint32_t count, size_t item_size)
{
    return wire.out ? (uint32_t)wire_number(wire, count, sizeof count) : get_count(wire.in, item_size);
}

const char *wire_borrowed_text(struct wire wire, const char *text)
{
    if (!wire.out)
        return get_string(wire.in);
    put_string(wire.out, text);
    return text;
}

void wire_text(struct wire wire, char **text)
{
    if (wire.out)
        put_string(wire.out, *text);
    else
        *text = text_copy(get_string(wire.in));
}

void wire_fixed_text(struct wire wire, char *text, size_t size)
{
    if (wire.out)
        put_string(wire.out, text);
    else
        snprintf(text, size, "%s", get_string(wire.in));
}

void wire_strings(struct wire wire, struct strings *list)
{
    if (wire.out)
        put_strings(wire.out, list);
    else
        *list = get_strings(wire.in);
}
