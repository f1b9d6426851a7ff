/* What travels with a file or a directory, in either direction, beside its contents. */
#ifndef FILES_WIRE_ATTRIBUTES_H
#define FILES_WIRE_ATTRIBUTES_H

#include "base/file.h"
#include "base/wire.h"

struct attributes {
    uint32_t mode; /* the permissions alone */
    uint64_t size;
    int64_t time; /* see file_time */
};

struct attributes attributes_of(const struct stat *status);
struct attributes wire_attributes(struct wire wire, struct attributes attributes);
void put_attributes(struct buffer *buffer, struct attributes attributes);
struct attributes get_attributes(struct reader *reader);

#endif
