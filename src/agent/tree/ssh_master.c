#include "agent/tree/ssh_master.h"

#include <poll.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/file.h"
#include "base/net.h"

enum { HELLO = 1, MUX_VERSION = 4, TERMINATE = 0x10000005, STOP_LISTENING = 0x10000009 };

/* ssh binds to the path with a random suffix and then links that, so the kernel knows the longer name. */
bool ssh_master_listens(const char *path)
{
    return net_unix_sockets(path, true);
}

size_t ssh_master_clients(const char *path)
{
    return net_unix_sockets(path, false);
}

/* Sends one message and reads one. A master answers at once even when its connection is dead. */
static bool exchange(int fd, uint32_t type, uint32_t value)
{
    enum { REPLY_BYTES = 12, TIMEOUT = 200 };
    struct buffer bytes = {0};
    put_u32(&bytes, 8);
    put_u32(&bytes, type);
    put_u32(&bytes, value);
    ssize_t got = file_write(fd, bytes.data, bytes.size), heard = 0;
    while (got > 0 && heard < REPLY_BYTES && poll(&(struct pollfd){fd, POLLIN, 0}, 1, TIMEOUT) > 0)
        heard += got = read(fd, bytes.data, (size_t)(REPLY_BYTES - heard));
    buffer_free(&bytes);
    return got > 0;
}

/* `ours` counts the clients that do not keep it alive, among them the one that asks. */
static bool retire(const char *path, size_t ours)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, "%s", path);
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    bool there = fd >= 0 && connect(fd, (struct sockaddr *)&address, sizeof address) == 0;
    bool stopped = there && exchange(fd, HELLO, MUX_VERSION) && exchange(fd, STOP_LISTENING, 0);
    /* A session to a node that is gone stays open after its client has left. Without /proc we count none. */
    size_t clients = stopped ? ssh_master_clients(path) : 0;
    unlink(path);
    if (clients && clients <= ours)
        exchange(fd, TERMINATE, 1);
    file_close(&fd);
    return there;
}

bool ssh_master_retire(const char *path)
{
    return retire(path, 1);
}

void ssh_master_abandon(const char *path)
{
    retire(path, 2);
}
