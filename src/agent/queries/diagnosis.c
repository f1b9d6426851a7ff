#include "agent/queries/diagnosis.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "agent/core/acks.h"
#include "agent/core/self.h"
#include "agent/queries/check.h"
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
    pid_t worker; /* a rank's process, or 0 */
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

static void look_in_helper(void *context)
{
    (void)context;
    task_post_text(0, net_is_connecting() ? "yes" : "");
    const struct job *job = agent_self()->job;
    if (job->settings.ship || job->exports.software)
        return;
    char *library = mapped_library(diagnosis.worker);
    library = library ? library : library_of_app(&diagnosis.app);
    if (!library)
        return;
    char *fingerprint = fingerprint_of(library);
    task_post_text(0, library);
    task_post_text(0, fingerprint);
    free(fingerprint);
    free(library);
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
    diagnosis.worker = 0;
    for (size_t i = 0; i < ranks_count(); i++) {
        begun |= service_began(pmi_sockets_service(), ranks_at(i)->proc);
        if (!diagnosis.worker && ranks_at(i)->state == RANK_RUNNING && ps_worker(ranks_at(i), &worker))
            diagnosis.worker = worker.pid;
    }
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
