#include "front/singleton.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/net.h"
#include "mpilite.h"

enum { LONGEST_LINE = 1024 };

static pid_t program;

/* The program is no process of the job, so the signal that ends the job would not reach it. */
static void pass_on(int number)
{
    kill(program, number);
    _exit(128 + number);
}

/* Sends a request, and returns whether a line came back. That is left without its newline. */
static bool ask(int fd, const char *request, char line[LONGEST_LINE])
{
    bool sent = file_write(fd, request, strlen(request));
    for (size_t size = 0; sent && size < LONGEST_LINE && read(fd, line + size, 1) == 1; size++)
        if (line[size] == '\n')
            return !(line[size] = '\0');
    return false;
}

/*
 * Whoever is at that port can start programs, so it must be this user's, as a caller at the PMIx port
 * must.
 */
static bool greet(int fd, int pmi)
{
    char line[LONGEST_LINE];
    if (fd < 0 || fcntl(fd, F_SETFL, 0) < 0 || !ask(fd, "cmd=singinit authtype=none\n", line) ||
        net_tcp_user(fd) != geteuid() || !ask(pmi, "cmd=get_my_kvsname\n", line) ||
        !strstr(line, " kvsname="))
        return false;
    struct buffer reply = {0};
    put_format(&reply, "cmd=singinit_info versionok=yes stdio=no%s\n", strstr(line, " kvsname="));
    bool sent = file_write(fd, reply.data, reply.size);
    buffer_free(&reply);
    return sent;
}

int singleton_main(const char *port, const char *pid)
{
    uint32_t number, process, pmi;
    const char *inherited = text_variable("PMI_FD");
    if (!text_number(port, 1, UINT16_MAX, &number) || !text_number(pid, 2, INT32_MAX, &process) ||
        !inherited || !text_number(inherited, 3, INT32_MAX, &pmi))
        return STATUS_USAGE;
    struct pollfd ends[] = {{net_dial("127.0.0.1", (uint16_t)number), POLLIN, 0}, {(int)pmi, POLLIN, 0}};
    if (!greet(ends[0].fd, ends[1].fd)) {
        complain("no MPI program of this user answers at port %u", number);
        return STATUS_LOST;
    }
    program = (pid_t)process;
    signal(SIGTERM, pass_on);
    signal(SIGINT, pass_on);
    signal(SIGHUP, pass_on);
    for (char bytes[4096]; poll(ends, 2, -1) > 0;) {
        int from = !ends[0].revents;
        ssize_t size = read(ends[from].fd, bytes, sizeof bytes);
        if (size <= 0 || !file_write(ends[!from].fd, bytes, (size_t)size))
            break;
    }
    return 0;
}
