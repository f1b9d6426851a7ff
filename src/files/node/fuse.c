#include "files/node/fuse.h"

#include <limits.h>
#include <string.h>
#include <unistd.h>

enum { MAJOR = 7, MINOR = 31, SMALLEST_PAGE = 4096, YEAR = 365 * 24 * 3600 };

struct in_header {
    uint32_t size, opcode;
    uint64_t unique, node;
    uint32_t uid, gid, pid, padding;
};

struct out_header {
    uint32_t size;
    int32_t error;
    uint64_t unique;
};

struct attributes_out {
    uint64_t inode, size, blocks, seconds[3];
    uint32_t nanoseconds[3], mode, links, uid, gid, device, block_size, flags;
};

/* The bytes of each request's union fuse_arguments. */
static const uint8_t argument_sizes[FUSE_OPCODES] = {
    [FUSE_FORGET] = 8,   [FUSE_SETATTR] = 88,  [FUSE_MKNOD] = 16,       [FUSE_MKDIR] = 8,
    [FUSE_RENAME] = 8,   [FUSE_LINK] = 8,      [FUSE_OPEN] = 8,         [FUSE_READ] = 40,
    [FUSE_WRITE] = 40,   [FUSE_RELEASE] = 24,  [FUSE_FSYNC] = 16,       [FUSE_FLUSH] = 24,
    [FUSE_INIT] = 16,    [FUSE_READDIR] = 40,  [FUSE_RELEASEDIR] = 24,  [FUSE_FSYNCDIR] = 16,
    [FUSE_GETLK] = 48,   [FUSE_SETLK] = 48,    [FUSE_SETLKW] = 48,      [FUSE_ACCESS] = 8,
    [FUSE_CREATE] = 16,  [FUSE_INTERRUPT] = 8, [FUSE_BATCH_FORGET] = 8, [FUSE_FALLOCATE] = 32,
    [FUSE_RENAME2] = 16,
};

static const char *take_name(struct reader *rest)
{
    const char *name = rest->data, *end = rest->size ? memchr(name, '\0', rest->size) : NULL;
    if (end)
        get_raw(rest, (size_t)(end + 1 - name));
    return end ? name : "";
}

bool fuse_parse(struct reader bytes, struct fuse_request *request)
{
    struct in_header header;
    struct reader start = get_raw(&bytes, sizeof header);
    if (bytes.bad)
        return false;
    memcpy(&header, start.data, sizeof header);
    *request = (struct fuse_request){header.opcode,     header.unique, header.node,
                                     (pid_t)header.pid, .name = "",    .second_name = ""};
    struct reader arguments =
        get_raw(&bytes, header.opcode < FUSE_OPCODES ? argument_sizes[header.opcode] : 0);
    if (bytes.bad)
        return false;
    memcpy(&request->in, arguments.data, arguments.size);
    request->rest = bytes;
    if (header.opcode != FUSE_WRITE) {
        request->name = take_name(&bytes);
        request->second_name = take_name(&bytes);
    }
    return true;
}

void fuse_begin(struct buffer *reply, uint64_t unique, int error)
{
    reply->size = 0;
    put_raw(reply, &(struct out_header){0, -error, unique}, sizeof(struct out_header));
}

struct reader fuse_finish(struct buffer *reply)
{
    uint32_t size = (uint32_t)reply->size;
    memcpy(reply->data, &size, sizeof size);
    return reader_of(reply->data, reply->size);
}

void fuse_put_init(struct buffer *reply, const struct fuse_request *request, uint32_t wanted)
{
    struct {
        uint32_t major, minor, max_readahead, flags;
        uint16_t max_background, congestion;
        uint32_t max_write, time_grain;
        uint16_t max_pages, alignment;
        uint32_t unused[8];
    } init = {MAJOR,
              MINOR,
              request->in.init.max_readahead,
              request->in.init.flags & wanted,
              .max_write = FUSE_MOST_DATA,
              1,
              FUSE_MOST_DATA / SMALLEST_PAGE};
    /* Before 7.23 the kernel takes the fields only up to max_write. */
    put_raw(reply, &init, request->in.init.minor < 23 ? 24 : sizeof init);
}

static void put_status(struct buffer *reply, const struct share_status *status)
{
    static struct attributes_out own;
    if (!own.block_size)
        own = (struct attributes_out){.uid = geteuid(), .gid = getegid(), .block_size = SHARE_CHUNK};
    struct attributes_out out = {status->inode, status->size, status->blocks, .mode = status->mode,
                                 status->links, own.uid,      own.gid,        .block_size = own.block_size};
    for (size_t i = 0; i < COUNT(out.seconds); i++) {
        out.seconds[i] = (uint64_t)status->times[i].seconds;
        out.nanoseconds[i] = status->times[i].nanoseconds;
    }
    put_raw(reply, &out, sizeof out);
}

void fuse_put_entry(struct buffer *reply, struct fuse_file file)
{
    uint64_t life = file.lasts ? YEAR : 0, fields[] = {file.node, 0, life, life, 0};
    put_raw(reply, fields, sizeof fields);
    put_status(reply, &file.status);
}

void fuse_put_attributes(struct buffer *reply, struct fuse_file file)
{
    uint64_t fields[] = {file.lasts ? YEAR : 0, 0};
    put_raw(reply, fields, sizeof fields);
    put_status(reply, &file.status);
}

void fuse_put_opened(struct buffer *reply, uint64_t handle, uint32_t flags)
{
    uint32_t rest[] = {flags, 0};
    put_raw(reply, &handle, sizeof handle);
    put_raw(reply, rest, sizeof rest);
}

void fuse_put_statfs(struct buffer *reply, struct reader numbers)
{
    struct {
        uint64_t counts[5];
        uint32_t block_size, longest_name, fragment_size, unused[7];
    } out = {.longest_name = NAME_MAX};
    for (size_t i = 0; i < COUNT(out.counts); i++)
        out.counts[i] = get_u64(&numbers);
    out.block_size = out.fragment_size = numbers.size ? (uint32_t)get_u64(&numbers) : SMALLEST_PAGE;
    put_raw(reply, &out, sizeof out);
}

bool fuse_put_name(struct buffer *reply, size_t room, uint64_t inode, uint64_t next, uint32_t type,
                   const char *name)
{
    static const char padding[8];
    struct {
        uint64_t inode, next;
        uint32_t length, type;
    } out = {inode, next, (uint32_t)strlen(name), type};
    size_t padded = -(size_t)out.length % sizeof padding;
    if (reply->size - sizeof(struct out_header) + sizeof out + out.length + padded > room)
        return false;
    put_raw(reply, &out, sizeof out);
    put_text(reply, name);
    put_raw(reply, padding, padded);
    return true;
}
