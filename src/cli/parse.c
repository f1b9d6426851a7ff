/* Turns a request into a plan: checks that its parts agree, and fills in the defaults. */
#include "cli/parse.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "cli/options.h"
#include "plan/allocation.h"
#include "plan/place.h"
#include "plan/slurm_gpus.h"

enum { GRACE = 3000, NODE_TIMEOUT = 15000, START_TIMEOUT = 30000, RESTARTS = 3, FANOUT = 32 };
enum { HOST_WAIT = 10 * 60 * 1000, FETCH_INTERVAL = 10 * 60 * 1000 };
#define CACHE_SIZE ((uint64_t)2 << 30)
/* The programs travel in one frame, with a number for each rank. */
enum { MAX_APP_BYTES = MAX_FRAME - (2 << 20), APP_OVERHEAD = 32, STRING_OVERHEAD = 5 };

static void show_options(const struct request *request)
{
    if (request->options_known)
        request->options_known(&request->plan);
}

static char *read_command_line(struct request *request, int argc, char **argv)
{
    if (argc < 1)
        return NULL;
    if (text_equal(text_base_name(argv[0]), "mpirun_rsh"))
        request->chosen |= CHOSE_RSH_STYLE;
    request->alias =
        text_starts(text_base_name(argv[0]), "mpirun") || text_starts(text_base_name(argv[0]), "mpiexec");
    /* MPICH puts -v first if it is verbose itself. */
    for (int i = 1; i < 3 && i + 1 < argc; i++)
        if (text_equal(argv[i], "-pmi_args") && (i == 1 || text_equal(argv[1], "-v")))
            return singleton_read(request, argv[i + 1]);
    char *error = words_read(request, argv + 1, (size_t)argc - 1);
    if (error || request->plan.command == COMMAND_NONE)
        return error;
    /* What stands before no program is for --check and --clean, or for every line of the file. */
    error = words_make_job_wide(request);
    if (error || !request->config_file)
        return error;
    show_options(request);
    return config_file_read(request);
}

static char *check_file_options(const struct request *request)
{
    const struct plan *plan = &request->plan;
    bool ship = plan->settings.ship;
    const char *for_ship = plan->ship_also.count ? "--ship-also" : plan->sysroot ? "--sysroot" : NULL;
    const char *for_share = plan->share ? "--share" : plan->share_dirs.count ? "--share-dir" : NULL;
    const char *for_cache = request->chosen & CHOSE_CACHE_SIZE ? "--cache-size" : NULL;
    const char *for_results = plan->fetch                              ? "--fetch"
                              : request->chosen & CHOSE_FETCH_INTERVAL ? "--fetch-every"
                                                                       : NULL;
    const char *for_job = ship                ? "--ship"
                          : for_results       ? for_results
                          : request->no_fetch ? "--no-fetch"
                          : for_share         ? for_share
                          : for_ship          ? for_ship
                                              : for_cache;
    if ((plan->command == COMMAND_CLEAN || plan->command == COMMAND_RECOVER) && for_job)
        return text_format("%s cannot be combined with %s", for_job, request->command_option);
    if (plan->command == COMMAND_RECOVER && (plan->dry_run || plan->json || plan->stage.count))
        return text_copy("--recover takes only a directory and the hosts; mpilite --clean --dry-run lists "
                         "what it would find");
    if (for_results && request->no_fetch)
        return text_format("%s cannot be combined with --no-fetch", for_results);
    if (plan->command != COMMAND_CLEAN && plan->clean_cache)
        return text_copy("--cache needs --clean; a job's cache is set with --cache-size");
    if (for_ship && !ship)
        return text_format("%s needs --ship", for_ship);
    if (for_cache && !ship && !for_share)
        return text_copy("--cache-size needs --ship or --share");
    if (plan->share && (ship || plan->stage.count || for_results))
        return text_format(
            "%s cannot be combined with --share, under which the nodes use this host's own files",
            ship                ? "--ship"
            : plan->stage.count ? "--stage"
                                : for_results);
    if (for_results && !ship && !plan->stage.count)
        return text_format("%s needs --stage or --ship, which give the ranks a directory to fetch from",
                           for_results);
    return NULL;
}

static char *check_command(const struct request *request)
{
    const struct plan *plan = &request->plan;
    const char *command = request->command_option;
    if (!command_launches(plan->command) && request->launch_option)
        return text_format("%s cannot be combined with %s", request->launch_option, command);
    if (plan->command != COMMAND_RUN && plan->command != COMMAND_CHECK && request->segment_count)
        return text_format("%s takes no program (found '%s')", command, request->segments->argv.items[0]);
    if (plan->command == COMMAND_CHECK && plan->dry_run)
        return text_copy("--dry-run cannot be combined with --check, which starts no program anyway");
    if (plan->command != COMMAND_RUN)
        return NULL;
    if (!request->segment_count)
        return text_copy("no program given");
    if (plan->json && !plan->dry_run && !plan->show_map)
        return text_copy("--json is for --dry-run and the control commands; a launch has --events FILE");
    if (request->chosen & CHOSE_RESTARTS && plan->settings.on_failure != FAILURE_RESTART)
        return text_copy("--restarts needs --on-failure restart");
    if (plan->output.merge && request->errors_to_file)
        return text_copy("-errfile-pattern cannot be combined with merging stderr into stdout");
    return NULL;
}

/* Of "ssh -x : rsh", the words of the first program that exists, or else of the first. */
static void choose_shell(struct strings *shell, const char *text)
{
    struct strings words = {0};
    strings_split(&words, text, " \t\n");
    bool found = false;
    for (uint32_t first = 0, end; first < words.count && !found; first = end + 1) {
        for (end = first; end < words.count && !text_equal(words.items[end], ":");)
            end++;
        found = end - first < words.count && file_is_program(words.items[first], "");
        if (found || !shell->count) {
            strings_free(shell);
            for (uint32_t i = first; i < end; i++)
                strings_add(shell, words.items[i]);
        }
    }
    strings_free(&words);
}

static void settle_shell(struct request *request)
{
    static const struct {
        enum shell_kind kind;
        const char *program;
    } launchers[] = {[LAUNCHER_SSH] = {SHELL_COMMAND, "ssh"},
                     [LAUNCHER_RSH] = {SHELL_COMMAND, "rsh"},
                     [LAUNCHER_FORK] = {SHELL_FORK, "ssh"},
                     [LAUNCHER_SLURM] = {SHELL_SLURM, "srun"}};
    struct settings *settings = &request->plan.settings;
    if (request->shell)
        choose_shell(&settings->shell, request->shell);
    const char *program = settings->shell.count ? text_base_name(settings->shell.items[0]) : NULL;
    if (program ? text_equal(program, "srun")
                : !(request->chosen & CHOSE_SHELL_KIND) && allocation_is_slurm())
        request->launcher = LAUNCHER_SLURM;
    settings->shell_kind = launchers[request->launcher].kind;
    if (!program)
        strings_add(&settings->shell, launchers[request->launcher].program);
    /* Slurm itself sets this flag in every allocation, for any launcher that will use srun. */
    static const char external[] = "--external-launcher";
    const char *offered = text_variable("HYDRA_LAUNCHER_EXTRA_ARGS");
    if (request->shell_flags && !text_equal(request->shell_flags, external))
        strings_split(&settings->shell, request->shell_flags, " \t\n");
    if (settings->shell_kind == SHELL_SLURM && !strings_have(&settings->shell, external) &&
        (text_equal(offered ? offered : "", external) ||
         text_equal(request->shell_flags ? request->shell_flags : "", external)))
        strings_add(&settings->shell, external);
}

static void settle_output(struct request *request)
{
    struct output_plan *output = &request->plan.output;
    const char *label = request->label ? request->label : "", *stamp = request->stamp ? "%T " : "";
    if (request->stamp == STAMP_TAGGED && (!*label || text_equal(label, TAG_LABEL)))
        stamp = *label ? "%T" : "%T<%s>:";
    if (*stamp || *label)
        output->label[0] = output->label[1] = request_keep(request, "%s%s", stamp, label);
    if (output->merge)
        output->file[1] = NULL;
}

/* `current` is "" until a program needs it. */
static char *settle_directory(const struct plan *plan, const char *given, char current[PATH_MAX],
                              struct app *app)
{
    app->directory_given = given;
    if (plan->stage.count || plan->settings.ship || (given && directory_is_rooted(given))) {
        app->directory = text_copy(given ? given : "");
        return NULL;
    }
    if (!*current && !getcwd(current, PATH_MAX))
        return text_format(
            "cannot use the current directory: %s; change to another, or give an absolute -wdir",
            errno == ENOENT ? "it has been removed" : strerror(errno));
    app->directory = given ? text_format("%s/%s", current[1] ? current : "", given) : text_copy(current);
    return NULL;
}

static size_t bytes_of(const struct strings *list)
{
    size_t bytes = 0;
    for (uint32_t i = 0; i < list->count; i++)
        bytes += strlen(list->items[i]) + STRING_OVERHEAD;
    return bytes;
}

static char *settle_apps(struct request *request)
{
    struct plan *plan = &request->plan;
    const struct segment *job = &request->job;
    char current[PATH_MAX];
    size_t bytes = 0;
    uint32_t size = 0;
    *current = '\0';
    for (uint32_t i = 0; i < request->segment_count; i++) {
        struct segment *segment = &request->segments[i];
        struct app *app = APPEND(plan->apps, plan->app_count);
        if ((size += app->count = segment->count) > MAX_RANKS)
            return text_format("more than %d ranks", MAX_RANKS);
        app->argv = segment->argv;
        segment->argv = (struct strings){0};
        app->path = text_copy(segment->path ? segment->path : job->path ? job->path : "");
        environment_forward(request, segment, app);
        char *error =
            settle_directory(plan, segment->directory ? segment->directory : job->directory, current, app);
        if (error)
            return error;
        bytes += bytes_of(&app->argv) + bytes_of(&app->env) + strlen(app->path) + strlen(app->directory) +
                 APP_OVERHEAD;
        if (bytes > MAX_APP_BYTES)
            return text_format("the programs' arguments and variables come to more than %d MiB; "
                               "pass on fewer variables with -genvlist",
                               MAX_APP_BYTES >> 20);
    }
    return NULL;
}

static char *settle_readers(struct request *request)
{
    struct plan *plan = &request->plan;
    struct settings *settings = &plan->settings;
    /* A count that waits for the hosts' hardware, or for --queue, is checked once it is known. */
    bool open = plan->layout->open_count && (plan->queue || place_lacks_any_hardware(plan));
    if (request->all_read || !(request->chosen & CHOSE_READERS))
        *APPEND(settings->readers, settings->reader_count) = (struct range){0, !request->all_read ? 1
                                                                               : open             ? MAX_RANKS
                                                                                      : plan_size(plan)};
    char *error = open ? NULL : plan_check_readers(plan);
    if (!error && settings->tty &&
        (settings->reader_count != 1 || settings->readers->first + settings->readers->count != 1))
        return text_copy("--tty needs rank 0 to be the only reader of stdin; leave out --stdin");
    return error;
}

static char *check_staged(const struct strings *paths)
{
    struct stat status;
    for (uint32_t i = 0; i < paths->count; i++) {
        if (file_stat(paths->items[i], &status) < 0)
            return text_format("cannot stage '%s': %s", paths->items[i], strerror(errno));
    }
    return NULL;
}

static void warn_of_unfetched(struct request *request)
{
    const struct plan *plan = &request->plan;
    for (const struct app *app = plan->apps; plan->fetch_given && app < plan->apps + plan->app_count; app++) {
        if (directory_is_rooted(app->directory)) {
            strings_add_format(
                &request->warnings,
                "--fetch brings back only the staged directory, and not what is written in -wdir %s",
                app->directory);
            return;
        }
    }
}

static void settle_fetch(struct request *request)
{
    struct plan *plan = &request->plan;
    bool runs = plan->command == COMMAND_RUN;
    plan->fetch = request->recover_to ? request->recover_to : runs ? plan->fetch : NULL;
    plan->fetch_given = plan->fetch;
    if (runs && !plan->fetch && !request->no_fetch)
        plan->fetch = "mpilite-%j";
    plan->settings.fetch = plan->fetch;
    plan->fetch_interval_given = request->chosen & CHOSE_FETCH_INTERVAL;
    if (!plan->fetch_interval_given && plan->settings.on_failure == FAILURE_RESTART)
        plan->fetch_interval = FETCH_INTERVAL;
}

static void settle_tmpdir(struct request *request)
{
    struct plan *plan = &request->plan;
    char **tmpdir = &plan->settings.tmpdir, here[PATH_MAX];
    if (**tmpdir && plan->command == COMMAND_RUN && !plan->stage.count && !plan->settings.ship) {
        strings_add(&request->warnings, "--tmpdir has no effect: it is for the files of --stage and --ship");
        *tmpdir = text_none;
    } else if (**tmpdir && !directory_is_rooted(*tmpdir) && getcwd(here, sizeof here)) {
        strings_take(&plan->kept, *tmpdir = text_format("%s/%s", here, *tmpdir));
    }
}

static char *settle(struct request *request)
{
    struct plan *plan = &request->plan;
    struct settings *settings = &plan->settings;
    variables_take(request);
    show_options(request);
    settle_shell(request);
    settle_output(request);
    settle_fetch(request);
    settle_tmpdir(request);
    plan->host_wait_given = request->chosen & CHOSE_HOST_WAIT;
    settings->most_restarts = settings->on_failure == FAILURE_RESTART ? plan->restarts : 0;
    settings->name_hosts = !request->hide_host_names && !*settings->interface;
    /* Losing an inner node loses its subtree, which is what these modes are meant to survive. */
    if (!settings->fanout)
        settings->fanout = settings->on_failure == FAILURE_ABORT ? FANOUT : MAX_HOSTS;

    char *error = check_staged(&plan->stage);
    if (error || (error = placement_settle(request)) || (error = choose_hosts(request)) ||
        (error = settle_apps(request)))
        return error;
    warn_of_unfetched(request);
    bool by_srun = settings->shell_kind == SHELL_SLURM && !plan->dry_run;
    char *warning = by_srun ? slurm_gpus_read(&plan->layout->all, settings->start_timeout) : NULL;
    if (warning)
        strings_take(&request->warnings, warning);
    place_fit(plan);
    uint32_t size = plan_size(plan), slots = 0;
    if (size > MAX_RANKS)
        return text_format("more than %d ranks", MAX_RANKS);
    for (uint32_t i = 0; i < plan->host_count; i++)
        slots = LESSER(slots + plan->hosts[i].slots, MAX_RANKS);
    /* A job in the queue has only the slots that it holds. */
    if (!settings->universe && !request->endless_universe)
        settings->universe =
            plan->queue ? 1 : GREATER(request->no_hosts ? GREATER(cpuset_count_own(), slots) : slots, size);
    return size ? settle_readers(request) : NULL;
}

/* All but its plan. */
static void request_free(struct request *request)
{
    segment_free(&request->job);
    segment_free(&request->segment);
    for (uint32_t i = 0; i < request->segment_count; i++)
        segment_free(&request->segments[i]);
    free(request->segments);
    free(request->used);
    strings_free(&request->bind.pins);
    strings_free(&request->warnings);
    strings_free(&request->notes);
}

bool parse_command_line(struct plan *plan, int argc, char **argv, void (*options_known)(const struct plan *))
{
    struct request request = {.plan = {.restarts = RESTARTS,
                                       .host_wait = HOST_WAIT,
                                       .settings = {.grace = GRACE,
                                                    .node_timeout = NODE_TIMEOUT,
                                                    .start_timeout = START_TIMEOUT,
                                                    .cache_size = CACHE_SIZE,
                                                    .interface = text_none,
                                                    .tmpdir = text_none}}};
    request.options_known = options_known;
    request.used = mem_new(option_count, sizeof *request.used);
    char *error = read_command_line(&request, argc, argv);
    bool answered = request.plan.command == COMMAND_NONE;
    if (!error && !answered && command_launches(request.plan.command))
        error = check_file_options(&request);
    if (!error && !answered)
        error = check_command(&request);
    if (!error && command_launches(request.plan.command))
        error = settle(&request);
    *plan = request.plan;

    bool good = !error;
    if (error)
        complain("%s", error);
    for (uint32_t i = 0; good && !plan->settings.quiet && i < request.warnings.count; i++)
        complain("warning: %s", request.warnings.items[i]);
    for (uint32_t i = 0; good && plan->settings.verbose && i < request.notes.count; i++)
        complain("%s", request.notes.items[i]);
    free(error);
    request_free(&request);
    return good;
}
