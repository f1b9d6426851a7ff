/* The PMIx encoding. Whatever is malformed, or of a type that we cannot measure, leaves the reader `bad`. */
#include "pmi/pmix/pmix.h"

enum { MAX_DEPTH = 16, PERSIST_FIRST_READ = 1 };

/* The sizes of the plain numbers, by type. */
static const uint8_t widths[] = {
    [1] = 1,  [2] = 1,  [7] = 1,   [8] = 2,  [9] = 4,  [10] = 8, [12] = 1, [13] = 2,
    [14] = 4, [15] = 8, [18] = 16, [19] = 8, [20] = 4, [30] = 1, [31] = 1, [32] = 1,
    [33] = 1, [34] = 1, [35] = 4,  [36] = 2, [37] = 1, [40] = 4, [43] = 1, [45] = 2,
};

struct reader *unpack_one(struct reader *reader)
{
    if (get_u32(reader) != 1)
        *reader = ABSENT;
    return reader;
}

uint64_t unpack_number(struct reader *reader, uint16_t type)
{
    if (type == TYPE_SIZE || type == TYPE_PID || type == TYPE_INT || type == TYPE_UINT)
        type = get_u16(reader);
    size_t width = type < COUNT(widths) ? widths[type] : 0;
    if (!width)
        *reader = ABSENT;
    uint64_t number = 0;
    while (width-- > 0)
        number = number << 8 | get_u8(reader);
    return reader->bad ? 0 : number;
}

uint32_t unpack_count(struct reader *reader, uint16_t type)
{
    uint64_t count = unpack_number(reader, type);
    if (count <= reader->size)
        return (uint32_t)count;
    *reader = ABSENT;
    return 0;
}

uint32_t unpack_list(struct reader *reader)
{
    uint32_t count = unpack_count(unpack_one(reader), TYPE_SIZE);
    if (count && get_u32(reader) != count)
        *reader = ABSENT;
    return reader->bad ? 0 : count;
}

const char *unpack_string(struct reader *reader)
{
    struct reader text = get_bytes(reader);
    if (text.size && text.data[text.size - 1])
        *reader = ABSENT;
    return text.size && !reader->bad ? text.data : "";
}

struct reader unpack_bytes(struct reader *reader)
{
    return get_raw(reader, unpack_count(reader, TYPE_SIZE));
}

static void skip(struct reader *reader, uint16_t type, int depth)
{
    if (depth > MAX_DEPTH) {
        *reader = ABSENT;
        return;
    }
    switch (type) {
    case TYPE_STRING:
    case TYPE_FLOAT:
    case TYPE_DOUBLE:
        unpack_string(reader);
        break;
    case TYPE_BUFFER:
    case TYPE_BYTES:
    case TYPE_COMPRESSED:
        get_raw(reader, type == TYPE_BUFFER);
        unpack_bytes(reader);
        break;
    case TYPE_PROC:
    case TYPE_INFO:
    case TYPE_PDATA:
        unpack_string(reader);
        get_u32(reader);
        if (type != TYPE_PROC)
            skip(reader, type == TYPE_INFO ? TYPE_VALUE : TYPE_KVAL, depth + 1);
        break;
    case TYPE_KVAL:
        unpack_string(reader);
        skip(reader, TYPE_VALUE, depth + 1);
        break;
    case TYPE_VALUE:
        type = get_u16(reader);
        if (type != TYPE_NONE)
            skip(reader, type, depth + 1);
        break;
    case TYPE_ARRAY:
        type = get_u16(reader);
        for (uint32_t count = unpack_count(reader, TYPE_SIZE); type && count && !reader->bad; count--)
            skip(reader, type, depth + 1);
        break;
    case TYPE_ENVAR:
        unpack_string(reader);
        unpack_string(reader);
        get_u8(reader);
        break;
    default:
        unpack_number(reader, type);
    }
}

struct pmix_info unpack_info(struct reader *reader)
{
    struct pmix_info info = {.key = unpack_string(reader)};
    get_u32(reader);
    struct reader start = *reader;
    skip(reader, TYPE_VALUE, 0);
    info.value = reader->bad ? *reader : get_raw(&start, start.size - reader->size);
    return info;
}

const char *unpack_text(struct reader value)
{
    return get_u16(&value) == TYPE_STRING ? unpack_string(&value) : "";
}

struct pmix_options unpack_options(struct reader *reader)
{
    struct pmix_options options = {0};
    for (uint32_t count = unpack_list(reader); count && !reader->bad; count--) {
        struct pmix_info info = unpack_info(reader);
        if (text_equal(info.key, "pmix.grp.info"))
            options.group_info = info.value;
        uint16_t type = get_u16(&info.value);
        uint64_t number = type == TYPE_NONE ? 1 : unpack_number(&info.value, type);
        if (text_equal(info.key, "pmix.immediate"))
            options.immediate = number;
        else if (text_equal(info.key, "pmix.wait")) /* a number is how many keys, 0 for all */
            options.wait = number || type != TYPE_BOOL;
        else if (text_equal(info.key, "pmix.grp.ctxid"))
            options.context = number;
        else if (text_equal(info.key, "pmix.persist"))
            options.once = number == PERSIST_FIRST_READ;
        else if (text_equal(info.key, "pmix.timeout") && number <= INT32_MAX)
            options.timeout = number * 1000;
    }
    return options;
}

struct buffer *pack_one(struct buffer *buffer)
{
    put_u32(buffer, 1);
    return buffer;
}

void pack_size(struct buffer *buffer, uint64_t size)
{
    put_u16(buffer, TYPE_UINT64);
    put_u64(buffer, size);
}

void pack_list(struct buffer *buffer, uint32_t count)
{
    pack_size(pack_one(buffer), count);
    if (count)
        put_u32(buffer, count);
}

void pack_bytes(struct buffer *buffer, struct buffer *bytes)
{
    pack_size(buffer, bytes->size);
    put_raw(buffer, bytes->data, bytes->size);
    buffer_free(bytes);
}

struct buffer *pack_key(struct buffer *buffer, const char *key, enum pmix_type type)
{
    put_string(pack_one(buffer), key);
    put_u16(buffer, type);
    return buffer;
}

struct buffer *pack_array(struct buffer *buffer, const char *key, uint32_t count)
{
    put_u16(pack_key(buffer, key, TYPE_ARRAY), TYPE_INFO);
    pack_size(buffer, count);
    return buffer;
}

struct buffer *pack_info(struct buffer *buffer, const char *key, enum pmix_type type)
{
    put_string(buffer, key);
    put_u32(buffer, 0);
    put_u16(buffer, type);
    return buffer;
}
