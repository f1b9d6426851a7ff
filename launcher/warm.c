#include "launcher/warm.h"

#include <poll.h>
#include <stdlib.h>
#include <unistd.h>

#include "agent/shell.h"
#include "base/file.h"
#include "launcher/registry.h"

void warm_keep(const struct plan *plan)
{
    char *directory = registry_directory();
    if (directory)
        shell_keep_warm(directory, plan->keep_warm);
    else if (plan->settings.verbose)
        complain("--keep-warm: no private directory is usable, so connections are not kept");
}

/* What `ssh -O stop` says, in OpenSSH's multiplexing protocol. It works whatever program started ssh. */
static void ask_to_stop(int fd)
{
    enum { HELLO = 1, PROTOCOL_VERSION = 4, STOP_LISTENING = 0x10000009, REPLIES = 24, PATIENCE = 200 };
    static const uint32_t words[] = {8, HELLO, PROTOCOL_VERSION, 8, STOP_LISTENING, 0};
    struct buffer bytes = {0};
    for (size_t i = 0; i < COUNT(words); i++)
        put_u32(&bytes, words[i]);
    ssize_t got = file_write(fd, bytes.data, bytes.size);
    for (ssize_t heard = 0;
         got > 0 && heard < REPLIES && poll(&(struct pollfd){fd, POLLIN, 0}, 1, PATIENCE) > 0;)
        heard += got = read(fd, bytes.data, bytes.size);
    buffer_free(&bytes);
}

struct strings warm_close(bool only_tell)
{
    struct strings all = registry_list("", false), masters = {0};
    for (uint32_t i = 0; i < all.count; i++) {
        /* Trying a job's socket too clears it if it is stale. */
        int fd = only_tell ? -1 : registry_connect(all.items[i]);
        bool master = text_starts(text_base_name(all.items[i]), WARM_PREFIX);
        if (master && fd >= 0)
            ask_to_stop(fd);
        if (master && (only_tell || fd >= 0))
            strings_add(&masters, all.items[i]);
        file_close(&fd);
    }
    strings_free(&all);
    return masters;
}
