#include "agent/tree/ssh_master.h"

#include <poll.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/file.h"

/* What `ssh -O stop` says. It answers at once even when its connection is dead. */
bool ssh_master_retire(const char *path)
{
    enum { HELLO = 1, MUX_VERSION = 4, STOP_LISTENING = 0x10000009, REPLY_BYTES = 24, TIMEOUT = 200 };
    static const uint32_t words[] = {8, HELLO, MUX_VERSION, 8, STOP_LISTENING, 0};
    struct buffer bytes = {0};
    for (size_t i = 0; i < COUNT(words); i++)
        put_u32(&bytes, words[i]);
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, "%s", path);
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    bool there = fd >= 0 && connect(fd, (struct sockaddr *)&address, sizeof address) == 0;
    ssize_t got = there && file_write(fd, bytes.data, bytes.size), heard = 0;
    while (got > 0 && heard < REPLY_BYTES && poll(&(struct pollfd){fd, POLLIN, 0}, 1, TIMEOUT) > 0)
        heard += got = read(fd, bytes.data, bytes.size);
    file_close(&fd);
    buffer_free(&bytes);
    unlink(path);
    return there;
}
