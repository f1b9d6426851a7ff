#include "files/head/share_answer.h"

#include <errno.h>

/* What is found for a handler: a place for that use, a handle, or the handle if the request has one. */
enum { NO_PLACE = -1 };
enum handle_use { NO_HANDLE, NEEDS_HANDLE, PREFERS_HANDLE };

static const struct {
    share_handler *run;
    int use;
    enum handle_use handle;
} handlers[SHARE_OPS] = {
    [SHARE_LIST] = {share_list, NO_PLACE, NO_HANDLE},
    [SHARE_ENTRY] = {share_entry, USE_LOOK, NO_HANDLE},
    [SHARE_PIN] = {share_pin, USE_READ, NO_HANDLE},
    [SHARE_CHUNK_OF] = {share_chunk, NO_PLACE, NO_HANDLE},
    [SHARE_STAT] = {share_stat, USE_LOOK, PREFERS_HANDLE},
    [SHARE_SET] = {share_set, USE_CHANGE, PREFERS_HANDLE},
    [SHARE_ACCESS] = {share_access, USE_LOOK, NO_HANDLE},
    [SHARE_READLINK] = {share_readlink, USE_LOOK, NO_HANDLE},
    [SHARE_MAKE] = {share_make, USE_RENAME, NO_HANDLE},
    [SHARE_LINK] = {share_link, USE_RENAME, NO_HANDLE},
    [SHARE_REMOVE] = {share_remove, USE_RENAME, NO_HANDLE},
    [SHARE_RENAME] = {share_rename, USE_RENAME, NO_HANDLE},
    [SHARE_OPEN] = {share_open, NO_PLACE, NO_HANDLE},
    [SHARE_OPEN_DIRECTORY] = {share_open_directory, USE_READ, NO_HANDLE},
    [SHARE_READ] = {share_read, NO_PLACE, NEEDS_HANDLE},
    [SHARE_READ_DIRECTORY] = {share_read_directory, NO_PLACE, NEEDS_HANDLE},
    [SHARE_WRITE] = {share_write, NO_PLACE, NEEDS_HANDLE},
    [SHARE_ALLOCATE] = {share_allocate, NO_PLACE, NEEDS_HANDLE},
    [SHARE_SYNC] = {share_sync, NO_PLACE, NEEDS_HANDLE},
    [SHARE_FLUSH] = {share_flush, NO_PLACE, NEEDS_HANDLE},
    [SHARE_CLOSE] = {share_close, NO_PLACE, NEEDS_HANDLE},
    [SHARE_LOCK] = {share_lock, NO_PLACE, NEEDS_HANDLE},
    [SHARE_TEST_LOCK] = {share_test_lock, NO_PLACE, NEEDS_HANDLE},
    [SHARE_FLOCK] = {share_flock, NO_PLACE, NEEDS_HANDLE},
    [SHARE_STATFS] = {share_statfs, USE_LOOK, NO_HANDLE},
};

void share_answers_start(const struct exports *exports, const char *home)
{
    share_paths_start(exports, home);
    share_software_start(exports);
}

static bool run(struct share_call *call)
{
    const struct share_request *request = &call->request;
    enum handle_use handle = handlers[request->op].handle;
    int use = handlers[request->op].use;
    if (handle == NEEDS_HANDLE || (handle == PREFERS_HANDLE && request->handle)) {
        if (!(call->handle = share_handle_at(request->handle)))
            return false;
    } else if (use != NO_PLACE && !share_locate(&call->place, request->path, request->anchor, use)) {
        return false;
    }
    WAITING_FOR(call->handle ? call->handle->place.path : call->place.path);
    return handlers[request->op].run(call);
}

void share_answer(struct reader request, struct buffer *reply)
{
    static struct buffer data;
    data.size = 0;
    share_forget_files();
    struct share_call call = {get_share_request(&request), NO_SHARE_PLACE, .data = data};
    errno = EPROTO;
    if (request.bad || !run(&call))
        call.reply = (struct share_reply){.error = errno ? (uint32_t)errno : EIO};
    else
        call.reply.data = reader_of(call.data.data, call.data.size);
    put_share_reply(reply, call.reply);
    share_place_close(&call.place);
    data = call.data;
}
