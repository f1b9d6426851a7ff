#include "files/wire/share.h"

#include "base/digest.h"
#include "base/wire.h"

static struct share_time time_of(struct timespec time)
{
    return (struct share_time){time.tv_sec, (uint32_t)time.tv_nsec};
}

struct share_status share_status_of(const struct stat *status)
{
    return (struct share_status){
        status->st_dev,
        status->st_ino,
        (uint64_t)status->st_size,
        (uint64_t)status->st_blocks,
        status->st_mode,
        (uint32_t)status->st_nlink,
        {time_of(status->st_atim), time_of(status->st_mtim), time_of(status->st_ctim)}};
}

static void wire_times(struct wire wire, struct share_time *times, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        WIRE_NUMBER(wire, times[i].seconds);
        WIRE_NUMBER(wire, times[i].nanoseconds);
    }
}

static void wire_data(struct wire wire, struct reader *data)
{
    if (wire.out)
        put_bytes(wire.out, data->data, data->size);
    else
        *data = get_bytes(wire.in);
}

static void wire_anchor(struct wire wire, struct share_anchor *anchor)
{
    WIRE_CHOICE(wire, anchor->kind, ANCHOR_PARENT);
    WIRE_NUMBER(wire, anchor->device);
    WIRE_NUMBER(wire, anchor->inode);
}

static struct share_request wire_request(struct wire wire, struct share_request request)
{
    WIRE_CHOICE(wire, request.op, SHARE_OPS - 1);
    request.path = wire_borrowed_text(wire, request.path);
    request.other = wire_borrowed_text(wire, request.other);
    WIRE_NUMBER(wire, request.handle);
    WIRE_NUMBER(wire, request.owner);
    WIRE_NUMBER(wire, request.offset);
    WIRE_NUMBER(wire, request.size);
    WIRE_NUMBER(wire, request.flags);
    WIRE_NUMBER(wire, request.mode);
    wire_times(wire, request.times, COUNT(request.times));
    wire_data(wire, &request.data);
    wire_anchor(wire, &request.anchor);
    wire_anchor(wire, &request.other_anchor);
    return request;
}

static struct share_reply wire_reply(struct wire wire, struct share_reply reply)
{
    struct share_status *status = &reply.status;
    WIRE_NUMBER(wire, reply.error);
    WIRE_NUMBER(wire, reply.flags);
    WIRE_NUMBER(wire, reply.value);
    WIRE_NUMBER(wire, status->device);
    WIRE_NUMBER(wire, status->inode);
    WIRE_NUMBER(wire, status->size);
    WIRE_NUMBER(wire, status->blocks);
    WIRE_NUMBER(wire, status->mode);
    WIRE_NUMBER(wire, status->links);
    wire_times(wire, status->times, COUNT(status->times));
    wire_data(wire, &reply.data);
    return reply;
}

static struct share_entry wire_entry(struct wire wire, struct share_entry entry)
{
    entry.name = wire_borrowed_text(wire, entry.name);
    entry.target = wire_borrowed_text(wire, entry.target);
    WIRE_NUMBER(wire, entry.mode);
    WIRE_NUMBER(wire, entry.size);
    WIRE_NUMBER(wire, entry.time);
    WIRE_NUMBER(wire, entry.stamp);
    WIRE_NUMBER(wire, entry.lasting);
    return entry;
}

void put_share_request(struct buffer *buffer, struct share_request request)
{
    wire_request((struct wire){.out = buffer}, request);
}

struct share_request get_share_request(struct reader *reader)
{
    return wire_request((struct wire){.in = reader}, (struct share_request){0});
}

void put_share_reply(struct buffer *buffer, struct share_reply reply)
{
    wire_reply((struct wire){.out = buffer}, reply);
}

struct share_reply get_share_reply(struct reader *reader)
{
    return wire_reply((struct wire){.in = reader}, (struct share_reply){0});
}

void put_share_entry(struct buffer *buffer, struct share_entry entry)
{
    wire_entry((struct wire){.out = buffer}, entry);
}

struct share_entry get_share_entry(struct reader *reader)
{
    return wire_entry((struct wire){.in = reader}, (struct share_entry){0});
}

uint64_t share_checksum(struct reader listing)
{
    struct digest digest = {0};
    digest_add(&digest, listing.data, listing.size);
    return digest_end(digest).high | 1;
}
