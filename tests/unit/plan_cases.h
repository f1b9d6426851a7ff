/*
 * Table-driven tests of parse_command_line. A case gives words and variables, and the lines that the plan's
 * summary must hold. Each runs in an empty directory of its own, with an environment of only its variables.
 */
#ifndef TESTS_UNIT_PLAN_CASES_H
#define TESTS_UNIT_PLAN_CASES_H

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "cli/parse.h"
#include "plan/place.h"
#include "tests/unit/suite.h"

struct plan_case {
    const char *words;    /* joined by blanks; ~ is a blank inside a word, and '' an empty word */
    const char *expected; /* whole lines; a last * stands for any ending, and a first ! forbids the line */
    const char *env;      /* NAME=VALUE, written like `words` */
    const char *file;     /* the contents of the file "f" */
};

static char sandbox[] = "/tmp/mpilite-unit.XXXXXX";

static inline void write_file(const char *path, const void *bytes, size_t size)
{
    int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC, 0700);
    ck_assert(fd >= 0 && file_write(fd, bytes, size));
    close(fd);
}

static inline void sandbox_enter(void)
{
    memcpy(strchr(sandbox, '.'), ".XXXXXX", sizeof ".XXXXXX");
    ck_assert(mkdtemp(sandbox) && chdir(sandbox) == 0);
}

static inline void sandbox_leave(void)
{
    ck_assert(chdir("/") == 0);
    file_remove_tree(sandbox);
}

static inline struct strings words_of(const char *text)
{
    struct strings words = {0};
    strings_split(&words, text, " ");
    for (uint32_t i = 0; i < words.count; i++) {
        for (char *at = words.items[i]; (at = strchr(at, '~'));)
            *at = ' ';
        if (text_equal(words.items[i], "''"))
            *words.items[i] = '\0';
    }
    return words;
}

/* Runs parse_command_line, and appends what it printed. `command` starts with the command's own name. */
static inline bool read_plan(struct plan *plan, const char *command, const char *env, struct buffer *printed)
{
    static char *nothing[] = {NULL};
    struct strings words = words_of(command), variables = words_of(env ? env : "");
    char **real_environ = environ;
    FILE *capture = tmpfile();
    int out = dup(STDOUT_FILENO), err = dup(STDERR_FILENO);
    ck_assert(capture && out >= 0 && err >= 0);
    dup2(fileno(capture), STDOUT_FILENO);
    dup2(fileno(capture), STDERR_FILENO);
    environ = variables.count ? variables.items : nothing;
    bool good = parse_command_line(plan, (int)words.count, words.items, NULL);
    environ = real_environ;
    dup2(out, STDOUT_FILENO);
    dup2(err, STDERR_FILENO);
    close(out);
    close(err);
    lseek(fileno(capture), 0, SEEK_SET);
    ck_assert(file_read_fd(fileno(capture), printed, 1 << 20));
    fclose(capture);
    strings_free(&words);
    strings_free(&variables);
    return good;
}

static inline void put_list(struct buffer *out, const char *title, const struct strings *list)
{
    put_text(out, title);
    for (uint32_t i = 0; i < list->count; i++)
        put_format(out, " %s", list->items[i]);
    put_u8(out, '\n');
}

static inline void put_optional(struct buffer *out, const char *title, const char *value)
{
    if (value)
        put_format(out, "%s '%s'\n", title, value);
}

static inline void put_placement(struct buffer *out, const struct plan *plan)
{
    char *error;
    uint32_t *hosts = place_job(plan, &error);
    put_text(out, hosts ? "ranks" : error);
    for (uint32_t app = 0, rank = 0; hosts && app < plan->app_count; app++)
        for (uint32_t i = 0; i < plan->apps[app].count; i++)
            put_format(out, " %s", plan->hosts[hosts[rank++]].host.name);
    put_u8(out, '\n');
    free(hosts);
    free(error);
}

static inline void put_hosts_and_apps(struct buffer *out, const struct plan *plan)
{
    put_text(out, "hosts");
    for (const struct plan_host *host = plan->hosts; host && host < plan->hosts + plan->host_count; host++) {
        put_format(out, " %s%s%s:%u", host->host.user, *host->host.user ? "@" : "", host->host.name,
                   host->slots);
        if (host->max_slots)
            put_format(out, "/max=%u", host->max_slots);
        if (host->host.port)
            put_format(out, "/port=%u", host->host.port);
        put_text(out, host->local ? "/local" : "");
    }
    put_u8(out, '\n');
    for (uint32_t i = 0; i < plan->app_count; i++) {
        const struct app *app = &plan->apps[i];
        bool inside = text_starts(app->directory, sandbox);
        put_format(out, "%u count %u\n%u path '%s'\n", i, app->count, i, app->path);
        put_format(out, "%u directory '%s%s'%s\n%u ", i, inside ? "CWD" : "",
                   app->directory + (inside ? strlen(sandbox) : 0), app->directory_given ? " given" : "", i);
        put_list(out, app->bare ? "bare" : "env", &app->env);
        put_format(out, "%u runs", i);
        for (uint32_t j = 0; j < app->argv.count; j++)
            put_format(out, " <%s>", app->argv.items[j]);
        put_u8(out, '\n');
    }
}

static inline void put_binding(struct buffer *out, const struct binding *binding)
{
    static const char *const levels[] = {"node", "socket", "numa", "l3", "l2", "l1", "core", "hwthread"};
    put_format(out, "bind %s %u\nmap %s\ngrain %s\ngpus %u\n",
               binding->bound ? levels[binding->unit] : "none", binding->width, levels[binding->map],
               levels[binding->grain], binding->gpus);
    put_list(out, "pins", &binding->pins);
    put_optional(out, "cpu-set", binding->cpu_set);
}

static inline void put_summary(struct buffer *out, const struct plan *plan)
{
    static const char *const commands[] = {"run",     "none",    "jobs",   "ps",   "stacks",
                                           "signal",  "suspend", "resume", "kill", "fetch-now",
                                           "recover", "clean",   "check"};
    static const char *const failures[] = {"abort", "continue", "restart"}, *const links[] = {"auto", "ssh",
                                                                                              "tcp"};
    static const char *const shells[] = {"shell", "fork", "slurm"};
    const struct settings *settings = &plan->settings;
    const struct output_plan *output = &plan->output;
    const struct {
        const char *name;
        bool set;
    } flags[] = {{"json", plan->json},
                 {"dry-run", plan->dry_run},
                 {"show-map", plan->show_map},
                 {"exit-codes", plan->show_exit_codes},
                 {"report-bindings", settings->binding.report},
                 {"queue", plan->queue},
                 {"torch", settings->torch},
                 {"verbose", settings->verbose},
                 {"quiet", settings->quiet},
                 {"keep-orphans", settings->keep_orphans},
                 {"tty", settings->tty},
                 {"name-hosts", settings->name_hosts},
                 {"ship", settings->ship},
                 {"fetches", settings->fetch},
                 {"clean-cache", plan->clean_cache},
                 {"no-fast-start", settings->no_fast_start},
                 {"also-show", output->also_show},
                 {"merge", output->merge}};
    for (size_t i = 0; i < COUNT(flags); i++)
        if (flags[i].set)
            put_format(out, "%s\n", flags[i].name);
    if (settings->threads)
        put_format(out, "threads %u\n", settings->threads);
    put_format(out, "command %s\nsignal %d\ngrace %u\nnode-timeout %u\nstart-timeout %u\ntimeout %llu\n",
               commands[plan->command], plan->signal, settings->grace, settings->node_timeout,
               settings->start_timeout, (unsigned long long)plan->timeout);
    put_format(out, "on-failure %s\nrestarts %u\nfanout %u\nlink %s\nkeep-warm %u\nuniverse %u\nreaders",
               failures[settings->on_failure], plan->restarts, settings->fanout, links[settings->link],
               plan->keep_warm, settings->universe);
    for (uint32_t i = 0; i < settings->reader_count; i++)
        put_format(out, " %u+%u", settings->readers[i].first, settings->readers[i].count);
    put_u8(out, '\n');
    put_list(out, shells[settings->shell_kind], &settings->shell);
    put_list(out, "stage", &plan->stage);
    put_list(out, "ship-also", &plan->ship_also);
    put_optional(out, "sysroot", plan->sysroot);
    put_optional(out, "fetch", plan->fetch);
    put_format(out, "cache-size %llu\n", (unsigned long long)settings->cache_size);
    put_optional(out, "interface", settings->interface);
    put_optional(out, "job", plan->job);
    put_optional(out, "name", plan->name);
    put_optional(out, "events", plan->events);
    put_optional(out, "report-pid", plan->report_pid);
    put_optional(out, "head", plan->head_name);
    put_optional(out, "hint", plan->not_found_hint);
    put_optional(out, "out-label", output->label[0]);
    put_optional(out, "err-label", output->label[1]);
    put_optional(out, "out-file", output->file[0]);
    put_optional(out, "err-file", output->file[1]);
    put_binding(out, &settings->binding);
    put_hosts_and_apps(out, plan);
    if (plan->app_count)
        put_placement(out, plan);
}

/* What parse_command_line printed, then "refused" or the plan's summary, between newlines. */
static inline char *summarize(const char *words, const char *env)
{
    struct buffer out = {0};
    struct plan plan;
    char *command = text_format("%s%s", text_starts(words, "/") ? "" : "mpilite ", words);
    put_u8(&out, '\n');
    if (read_plan(&plan, command, env, &out)) {
        put_summary(&out, &plan);
    } else {
        ck_assert_msg(strchr(buffer_text(&out) + 1, '\n') == out.data + out.size - 1, "not one line: %s",
                      out.data);
        put_text(&out, "refused\n");
    }
    plan_free(&plan);
    free(command);
    return buffer_take(&out);
}

/*
 * A case that expects no message also checks that there is none, and one that does, that a refusal is
 * meant.
 */
static inline void check_case(const struct plan_case *test)
{
    if (test->file)
        write_file("f", test->file, strlen(test->file));
    char *summary = summarize(test->words, test->env);
    struct strings lines = {0};
    strings_split(&lines, test->expected, "\n");
    if (!strstr(test->expected, "mpilite: "))
        strings_add(&lines, "!mpilite: *");
    if (!strstr(test->expected, "refused"))
        strings_add(&lines, "!refused");
    for (uint32_t i = 0; i < lines.count; i++) {
        bool forbidden = *lines.items[i] == '!';
        const char *line = lines.items[i] + forbidden;
        bool open = line[strlen(line) - 1] == '*';
        char *sought = text_format("\n%.*s%s", (int)strlen(line) - open, line, open ? "" : "\n");
        ck_assert_msg(!strstr(summary, sought) == forbidden, "%.200s (file '%.200s'): wanted '%s' in%.1500s",
                      test->words, test->file ? test->file : "", lines.items[i], summary);
        free(sought);
    }
    strings_free(&lines);
    free(summary);
}

/* The lines that a usage error gives. */
#define USAGE(message) "refused\nmpilite: " message
#define WARNING(message) "mpilite: warning: " message

static inline TCase *sandboxed_case(Suite *suite)
{
    TCase *tests = tcase_create("all");
    tcase_add_checked_fixture(tests, sandbox_enter, sandbox_leave);
    tcase_set_timeout(tests, 30);
    suite_add_tcase(suite, tests);
    return tests;
}

#endif
