#include "common/launch.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/file.h"

void put_cpu_claim(struct buffer *buffer, const struct cpu_claim *claim)
{
    put_raw(buffer, claim, sizeof *claim);
}

/* The agent and its keeper are one program, so the struct travels as it lies in memory. */
struct cpu_claim get_cpu_claim(struct reader *reader)
{
    struct cpu_claim claim = {0};
    struct reader bytes = get_raw(reader, sizeof claim);
    if (!reader->bad)
        memcpy(&claim, bytes.data, sizeof claim);
    return claim;
}

void put_launch(struct buffer *buffer, const struct launch *launch)
{
    put_environment(buffer, &launch->env);
    put_u8(buffer, launch->fd_count == FD_COUNT);
    put_u8(buffer, launch->terminal);
    put_bytes(buffer, &launch->cpus, launch->bound ? sizeof launch->cpus : 0);
}

struct launch get_launch(struct reader *reader)
{
    struct launch launch = {.env = get_environment(reader), .fds = {-1, -1, -1, -1}};
    launch.fd_count = get_u8(reader) ? FD_COUNT : FD_STDIN;
    launch.terminal = get_u8(reader);
    struct reader cpus = get_bytes(reader);
    launch.bound = cpus.size == sizeof launch.cpus;
    if (launch.bound)
        memcpy(&launch.cpus, cpus.data, cpus.size);
    return launch;
}

void launch_expand_home(char **directory)
{
    char *given = *directory;
    if (!directory_is_in_home(given) || !text_variable("HOME"))
        return;
    *directory = text_format("%s%s", text_variable("HOME"), given + 1);
    free(given);
}

char *launch_find_program(const struct app *app, const struct strings *env)
{
    const char *path = strings_value(env, "PATH");
    char *directories = text_format("%s%s%s:.", app->path, *app->path ? ":" : "",
                                    path ? path : "/usr/local/bin:/usr/bin:/bin");
    char *found = file_find_program(app->argv.items[0], directories);
    int error = errno;
    free(directories);
    errno = error;
    return found;
}
