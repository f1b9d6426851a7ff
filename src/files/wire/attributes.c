#include "files/wire/attributes.h"

struct attributes attributes_of(const struct stat *status)
{
    return (struct attributes){status->st_mode & 0777, (uint64_t)status->st_size, file_time(status)};
}

struct attributes wire_attributes(struct wire wire, struct attributes attributes)
{
    attributes.mode = wire_number(wire, attributes.mode, sizeof(uint16_t)) & 0777;
    WIRE_NUMBER(wire, attributes.size);
    WIRE_NUMBER(wire, attributes.time);
    return attributes;
}

void put_attributes(struct buffer *buffer, struct attributes attributes)
{
    wire_attributes((struct wire){.out = buffer}, attributes);
}

struct attributes get_attributes(struct reader *reader)
{
    return wire_attributes((struct wire){.in = reader}, (struct attributes){0});
}
