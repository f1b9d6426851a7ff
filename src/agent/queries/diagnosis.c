#include "agent/queries/diagnosis.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "agent/core/acks.h"
#include "agent/core/self.h"
#include "agent/queries/check.h"
#include "agent/queries/io_locks.h"
#include "agent/queries/ps.h"
#include "agent/ranks/pmi_sockets.h"
#include "base/file.h"
#include "base/libraries.h"
#include "base/net.h"
#include "common/fingerprint.h"
#include "common/launch.h"
#include "common/task.h"
#include "common/wrapper.h"

enum { LONGEST_STAY = 2000, LONGEST_LOOK = 500 };

static struct {
    struct timer stay;
    struct task look;
    uint32_t tag;
    struct app app;
    struct strings cells;
    struct process worker;    /* a rank's process; its pid is 0 if there is none */
    char directory[PATH_MAX]; /* the worker's, noted at once because the job's end may follow */
} diagnosis;

static bool is_mpi_library(const char *path)
{
    const char *name = text_base_name(path);
    return text_starts(name, "libmpi.so") || text_starts(name, "libmpich.so");
}

/* Unlike the program's file, this shows what Python or a wrapper has loaded. Handed over, or NULL. */
static char *mapped_library(pid_t pid)
{
    struct buffer maps = {0};
    char *library = NULL;
    if (pid)
        proc_file(pid, "maps", &maps);
    for (char *rest = buffer_text(&maps); rest && !library;) {
        const char *path = strchr(strsep(&rest, "\n"), '/');
        library = path && is_mpi_library(path) ? text_copy(path) : NULL;
    }
    buffer_free(&maps);
    return library;
}

static char *linked_library(const char *program, const struct strings *env)
{
    struct libraries found = libraries_find(
        program, &(struct library_search){strings_value(env, "LD_LIBRARY_PATH"), .cache = LOADER_CACHE});
    char *library = NULL;
    for (size_t i = 1; i < found.count && !library; i++)
        library = found.items[i].path && is_mpi_library(found.items[i].path) ? text_copy(found.items[i].path)
                                                                             : NULL;
    libraries_free(&found);
    return library;
}

static char *library_of_app(struct app *app)
{
    struct environment env = environment_begin(environ, false, &app->env);
    launch_expand_home(&app->directory);
    file_chdir(app->directory);
    char *program = launch_find_program(app, &env.entries);
    char *library = program ? linked_library(program, &env.entries) : NULL;
    struct wrapper wrapper = program ? wrapper_read(program, &app->argv, &env.entries) : (struct wrapper){0};
    for (size_t i = 0; i < wrapper.count && !library; i++)
        library = linked_library(wrapper.programs[i].path, &env.entries);
    wrapper_free(&wrapper);
    environment_free(&env);
    free(program);
    return library;
}

/* Handed over, or NULL. Under --ship and --share every node has the head's. */
static char *own_library(void)
{
    const struct job *job = agent_self()->job;
    if (job->settings.ship || job->exports.software)
        return NULL;
    char *library = mapped_library(diagnosis.worker.pid);
    return library ? library : library_of_app(&diagnosis.app);
}

static void post_library(void)
{
    char *library = own_library(), *fingerprint = library ? fingerprint_of(library) : NULL;
    task_post_text(0, library ? library : "");
    task_post_text(0, library ? fingerprint : "");
    free(fingerprint);
    free(library);
}

static void post_locks(void)
{
    struct strings locks = {0};
    task_post_text(0, io_locks_find(diagnosis.directory, &diagnosis.worker, &locks));
    char *list = strings_join(&locks, "\n"), *lines = text_format("\n%s\n", list);
    task_post_text(0, lines);
    free(lines);
    free(list);
    strings_free(&locks);
}

static void look_in_helper(void *context)
{
    (void)context;
    task_post_text(0, net_is_connecting() ? "yes" : "");
    post_library();
    /* The agent does not see what the head shares with the ranks. */
    if (*diagnosis.directory && !agent_self()->job->exports.count)
        post_locks();
}

static void take_cell(void *context, struct frame *frame)
{
    (void)context;
    strings_add(&diagnosis.cells, get_string(&frame->body));
}

/* Whatever has kept the helper from finishing, the job is not to hear of it. */
static void answer(void *context, const struct task_end *end)
{
    (void)context, (void)end;
    app_free(&diagnosis.app);
    agent_row(diagnosis.tag, NO_PROC, &diagnosis.cells);
    ack_done(diagnosis.tag);
    agent_review();
}

static void look(struct frame *frame)
{
    bool begun = false;
    struct process worker;
    diagnosis.worker.pid = 0;
    for (size_t i = 0; i < ranks_count(); i++) {
        begun |= service_began(pmi_sockets_service(), ranks_at(i)->proc);
        if (!diagnosis.worker.pid && ranks_at(i)->state == RANK_RUNNING && ps_worker(ranks_at(i), &worker))
            diagnosis.worker = worker;
    }
    char *link = text_format("/proc/%d/cwd", diagnosis.worker.pid);
    ssize_t length = file_readlink(link, diagnosis.directory, sizeof diagnosis.directory - 1);
    diagnosis.directory[GREATER(length, 0)] = '\0';
    free(link);
    diagnosis.tag = frame->tag;
    diagnosis.app = get_app(&frame->body);
    strings_add(&diagnosis.cells, begun ? "yes" : "");
    if (!ranks_count() || !task_start(&diagnosis.look, &(struct task_plan){look_in_helper, take_cell, answer,
                                                                           .timeout = LONGEST_LOOK}))
        answer(NULL, NULL);
}

static void stop_staying(void *context)
{
    (void)context;
    timer_stop(&diagnosis.stay);
    agent_review();
}

void diagnosis_take(struct frame *frame)
{
    uint8_t step = get_u8(&frame->body);
    if (step == DIAGNOSIS_LOOK && !diagnosis.look.running) {
        look(frame);
        return;
    }
    if (step == DIAGNOSIS_STAY)
        timer_start(&diagnosis.stay, LONGEST_STAY, stop_staying, NULL);
    if (step == DIAGNOSIS_OVER) {
        check_stop_listening();
        stop_staying(NULL);
    }
    ack_done(frame->tag);
}

bool diagnosis_over(void)
{
    return !timer_running(&diagnosis.stay) && !diagnosis.look.running;
}
