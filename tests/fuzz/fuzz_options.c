/*
 * The input's first line is the command's words, its second the environment, and the rest the file "f".
 * It runs in a private directory with every slash replaced, so no other file can be named.
 */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "cli/parse.h"
#include "plan/place.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static char directory[] = "/tmp/mpilite-fuzz.XXXXXX";
static int home = -1;

static void remove_directory(void)
{
    file_remove_tree(directory);
}

static void require(bool condition)
{
    if (!condition)
        abort();
}

static void set_up(void)
{
    home = open(".", O_RDONLY | O_DIRECTORY);
    require(home >= 0 && mkdtemp(directory));
    atexit(remove_directory);
    /* The fuzzer keeps the stream that it started with, and reports go to the descriptor. */
    FILE *nowhere = fopen("/dev/null", "w");
    require(nowhere && dup2(fileno(nowhere), STDOUT_FILENO) >= 0);
    stderr = nowhere;
}

static void place(struct plan *plan)
{
    char *error;
    uint32_t *hosts = place_job(plan, &error);
    require(!hosts != !error);
    for (uint32_t app = 0, rank = 0; hosts && app < plan->app_count; app++)
        for (uint32_t i = 0; i < plan->apps[app].count; i++, rank++)
            require(hosts[rank] < plan->host_count && !plan->hosts[hosts[rank]].lost);
    struct buffer out = {0};
    struct strings problems = {0};
    if (hosts && plan->settings.universe < 1000 && plan->apps->count < 1000)
        place_show(plan, hosts, &out, &problems);
    strings_free(&problems);
    buffer_free(&out);
    free(hosts);
    free(error);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (home < 0)
        set_up();
    char *text = mem_copy(data, size), *rest = text, **real_environ = environ;
    for (char *slash = text; (slash = strchr(slash, '/'));)
        *slash = '_';
    struct strings words = {0}, variables = {0};
    strings_add(&words, "mpilite");
    strings_split(&words, strsep(&rest, "\n"), " ");
    strings_add(&variables, "USER=me");
    strings_split(&variables, rest ? strsep(&rest, "\n") : "", " ");
    require(chdir(directory) == 0);
    unlink("f");
    int fd = open("f", O_WRONLY | O_CREAT, 0600);
    require(fd >= 0 && (!rest || file_write(fd, rest, strlen(rest))));
    close(fd);

    struct plan plan;
    environ = variables.items;
    if (parse_command_line(&plan, (int)words.count, words.items, NULL) && plan.app_count) {
        place(&plan);
        plan.hosts[0].lost = true;
        place(&plan);
    }
    environ = real_environ;

    require(fchdir(home) == 0);
    plan_free(&plan);
    strings_free(&variables);
    strings_free(&words);
    free(text);
    return 0;
}
