#include "coordinator/fingerprints.h"

#include <stdlib.h>
#include <string.h>

#include "base/file.h"
#include "common/fingerprint.h"
#include "common/launch.h"
#include "common/script.h"
#include "common/task.h"
#include "common/wrapper.h"

enum { LONGEST_LOOK = 200 };

/* Each distribution has its own build of these. */
static bool belongs_to_the_system(const char *path)
{
    return text_starts(path, "/bin/") || text_starts(path, "/sbin/") ||
           (text_starts(path, "/usr/") && !text_starts(path, "/usr/local/"));
}

/* The index of the script among an interpreter's arguments, or 0. */
static uint32_t script_argument(const struct strings *argv)
{
    uint32_t index = 1;
    while (index < argv->count && *argv->items[index] == '-' && !strpbrk(argv->items[index], "cm"))
        index++;
    bool interprets = script_is_python(argv->items[0]) || wrapper_is_shell(argv->items[0]);
    return interprets && index < argv->count && *argv->items[index] != '-' ? index : 0;
}

static void post(uint32_t app, const char *word, const char *path)
{
    struct buffer body = {0};
    char *real = file_realpath(path),
         *fingerprint = real && !belongs_to_the_system(real) ? fingerprint_of(real) : NULL;
    if (fingerprint) {
        put_string(&body, word);
        put_string(&body, fingerprint);
        task_post(app, &body);
    }
    free(fingerprint);
    free(real);
}

static void look(void *context)
{
    const struct plan *plan = context;
    for (uint32_t i = 0; i < plan->app_count; i++) {
        const struct app *app = &plan->apps[i];
        uint32_t script = script_argument(&app->argv);
        /* A relative path in a staged directory leads to a copy of the head's file. */
        bool in_place = *app->directory == '/' && file_chdir(app->directory) == 0;
        const char *word = app->argv.items[script];
        char *path = !in_place && *word != '/' ? NULL
                     : script                  ? text_copy(word)
                                               : launch_find_program(app, &app->env);
        if (path)
            post(i, word, path);
        free(path);
    }
}

static void hear(void *context, struct frame *frame)
{
    struct app *app = &((struct plan *)context)->apps[frame->tag];
    app->compared = text_copy(get_string(&frame->body));
    app->fingerprint = text_copy(get_string(&frame->body));
}

/* The head may have no ranks, and then its files that hang must not hold the job up. */
void fingerprints_take(struct plan *plan)
{
    bool remote = false;
    struct task_end end = {0};
    for (uint32_t i = 0; i < plan->host_count; i++)
        remote |= !plan->hosts[i].local;
    if (remote && !plan->settings.ship && !plan->share && !plan->settings.quiet)
        task_run(&(struct task_plan){look, hear, .context = plan, .timeout = LONGEST_LOOK}, &end);
    free(end.message);
}
