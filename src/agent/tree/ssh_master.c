#include "agent/tree/ssh_master.h"

#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/file.h"
#include "base/net.h"

/* From OpenSSH's PROTOCOL.mux. A message is a u32 length, a u32 type and its fields. */
enum {
    HELLO = 1,
    MUX_VERSION = 4,
    NEW_SESSION = 0x10000002,
    TERMINATE = 0x10000005,
    STOP_LISTENING = 0x10000009
};
#define EXIT_MESSAGE 0x80000004U
#define SESSION_OPENED 0x80000006U
enum { LONGEST_REPLY = 1024, SSH_FAILED = 255 };

/* ssh binds to the path with a random suffix and then links that, so the kernel knows the longer name. */
bool ssh_master_listens(const char *path)
{
    return net_unix_sockets(path, true);
}

size_t ssh_master_clients(const char *path)
{
    return net_unix_sockets(path, false);
}

static int connect_to(const char *path, int flags)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, "%s", path);
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | flags, 0);
    if (fd >= 0 && connect(fd, (struct sockaddr *)&address, sizeof address) < 0)
        file_close(&fd);
    return fd;
}

/* Sends one message and reads one. A master answers at once even when its connection is dead. */
static bool read_soon(int fd, char *bytes, size_t size)
{
    enum { TIMEOUT = 200 };
    ssize_t got = 1;
    for (size_t heard = 0; got > 0 && heard < size; heard += (size_t)got)
        got =
            poll(&(struct pollfd){fd, POLLIN, 0}, 1, TIMEOUT) > 0 ? read(fd, bytes + heard, size - heard) : 0;
    return got > 0;
}

/* Sends one message and reads one. A master answers at once even when its connection is dead. */
static bool exchange(int fd, uint32_t type, uint32_t value)
{
    char reply[LONGEST_REPLY];
    struct buffer bytes = {0};
    put_u32(&bytes, 8);
    put_u32(&bytes, type);
    put_u32(&bytes, value);
    bool sent = file_write(fd, bytes.data, bytes.size);
    struct reader length = reader_of(reply, sent && read_soon(fd, reply, 4) ? 4 : 0);
    uint32_t size = get_u32(&length);
    buffer_free(&bytes);
    return size && size <= sizeof reply && read_soon(fd, reply, size);
}

/* `ours` counts the clients that do not keep it alive, among them the one that asks. */
static bool retire(const char *path, size_t ours)
{
    int fd = connect_to(path, SOCK_NONBLOCK);
    bool there = fd >= 0;
    bool stopped = there && exchange(fd, HELLO, MUX_VERSION) && exchange(fd, STOP_LISTENING, 0);
    /* A session to a node that is gone stays open after its client has left. Without /proc we count none. */
    size_t clients = stopped ? ssh_master_clients(path) : 0;
    file_unlink(path);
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

/*
 * The master's own settings decide about the agent and about each variable, as they did for its first
 * login.
 */
static bool ask_for_session(int fd, const char *command, const int stdio[3])
{
    /*
     * The request's id; a reserved string; terminal, X11, agent and subsystem; no escape character; no
     * TERM.
     */
    static const uint32_t fields[] = {NEW_SESSION, 1, 0, false, false, true, false, UINT32_MAX, 0};
    struct buffer request = {0}, bytes = {0};
    for (size_t i = 0; i < COUNT(fields); i++)
        put_u32(&request, fields[i]);
    put_bytes(&request, command, strlen(command));
    for (char **entry = environ; *entry; entry++)
        put_bytes(&request, *entry, strlen(*entry));
    put_u32(&bytes, 8);
    put_u32(&bytes, HELLO);
    put_u32(&bytes, MUX_VERSION);
    put_bytes(&bytes, request.data, request.size);
    /* A master hangs up on a large environment. SIGPIPE would then kill the ssh that takes over. */
    bool sent = send(fd, bytes.data, bytes.size, MSG_NOSIGNAL) == (ssize_t)bytes.size;
    for (int i = 0; i < 3 && sent; i++)
        sent = net_send_fds(fd, &stdio[i], 1);
    buffer_free(&request);
    buffer_free(&bytes);
    return sent;
}

/* Returns the type of the next message, or 0 at the end. Sets `*value` to its second field. */
static uint32_t read_reply(int fd, uint32_t *value)
{
    char bytes[LONGEST_REPLY];
    struct reader reply = reader_of(bytes, recv(fd, bytes, 4, MSG_WAITALL) == 4 ? 4 : 0);
    uint32_t size = get_u32(&reply);
    if (!size || size > sizeof bytes || recv(fd, bytes, size, MSG_WAITALL) != (ssize_t)size)
        return 0;
    reply = reader_of(bytes, size);
    uint32_t type = get_u32(&reply);
    get_u32(&reply);
    *value = get_u32(&reply);
    return type;
}

void ssh_master_run(const char *path, const char *command, const int stdio[3])
{
    int fd = connect_to(path, 0);
    uint32_t value = 0, status = SSH_FAILED;
    if (fd < 0 || !ask_for_session(fd, command, stdio) || read_reply(fd, &value) != HELLO ||
        read_reply(fd, &value) != SESSION_OPENED) {
        file_close(&fd);
        return;
    }
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    /* The master hangs up once it has written the last output. */
    for (uint32_t type; (type = read_reply(fd, &value));)
        status = type == EXIT_MESSAGE ? value : status;
    _exit((int)status);
}
