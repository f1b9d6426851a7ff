/*
 * pmi1_client [ROUNDS]: the lightest rank, for jobs of thousands. In each round it puts a key, fences,
 * and checks the keys of both its neighbours. Rank 0 prints "pmi1 size N ok"; a wrong reply is status 1.
 */
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static int server;
static char request[1024], reply[1024];

static _Noreturn void fail(const char *why)
{
    fprintf(stderr, "pmi1_client: %s: asked '%s', got '%s'\n", why, request, reply);
    exit(1);
}

static int variable(const char *name)
{
    const char *value = getenv(name);
    if (!value) {
        fprintf(stderr, "pmi1_client: %s is not set\n", name);
        exit(1);
    }
    return (int)strtol(value, NULL, 10);
}

/* Returns what follows `expected` in the reply. */
__attribute__((format(printf, 2, 3))) static const char *ask(const char *expected, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    vsnprintf(request, sizeof request, format, args);
    va_end(args);
    memset(reply, 0, sizeof reply);
    if (dprintf(server, "%s\n", request) < 0)
        fail("cannot write");
    size_t size = 0;
    while (!size || reply[size - 1] != '\n') {
        ssize_t got = read(server, reply + size, sizeof reply - 1 - size);
        if (got <= 0)
            fail("no reply");
        size += (size_t)got;
    }
    reply[size - 1] = '\0';
    const char *found = strstr(reply, expected), *code = strstr(reply, " rc=");
    if (!found || (code && code[4] != '0'))
        fail("wrong reply");
    return found + strlen(expected);
}

static void check(const char *store, int round, int rank)
{
    char *end;
    const char *value = ask(" value=", "cmd=get kvsname=%s key=k%d-%d", store, round, rank);
    if (strtol(value, &end, 10) != 7L * rank + round || end == value)
        fail("wrong value");
}

int main(int argc, char **argv)
{
    int rounds = argc > 1 ? (int)strtol(argv[1], NULL, 10) : 1;
    int rank = variable("PMI_RANK"), size = variable("PMI_SIZE");
    char store[256];
    server = variable("PMI_FD");

    ask("cmd=response_to_init", "cmd=init pmi_version=1 pmi_subversion=1");
    const char *name = ask(" kvsname=", "cmd=get_my_kvsname");
    snprintf(store, sizeof store, "%.*s", (int)strcspn(name, " "), name);
    for (int round = 0; round < rounds; round++) {
        ask("cmd=put_result", "cmd=put kvsname=%s key=k%d-%d value=%ld", store, round, rank,
            7L * rank + round);
        ask("cmd=barrier_out", "cmd=barrier_in");
        check(store, round, (rank + 1) % size);
        check(store, round, (rank + size - 1) % size);
    }
    ask("cmd=finalize_ack", "cmd=finalize");
    if (rank == 0)
        printf("pmi1 size %d ok\n", size);
    return 0;
}
