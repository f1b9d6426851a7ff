#include "files/wire/attributes.h"

struct attributes attributes_of(const struct stat *status)
{
    return (struct attributes){status->st_mode & 0777, (uint64_t)status->st_size, file_time(status)};
}

void put_attributes(struct buffer *buffer, struct attributes attributes)
{
    put_u16(buffer, (uint16_t)attributes.mode);
    put_u64(buffer, attributes.size);
    put_u64(buffer, (uint64_t)attributes.time);
}

struct attributes get_attributes(struct reader *reader)
{
    struct attributes attributes = {.mode = get_u16(reader) & 0777};
    attributes.size = get_u64(reader);
    attributes.time = (int64_t)get_u64(reader);
    return attributes;
}
