#include "plan/plan.h"

#include <stdlib.h>

#include "plan/hostset.h"

static void layout_free(struct layout *layout)
{
    if (!layout)
        return;
    hostset_free(&layout->all);
    for (uint32_t i = 0; i < layout->own_count; i++)
        free(layout->own[i].items);
    free(layout->own);
    free(layout);
}

bool command_launches(enum command command)
{
    return command == COMMAND_RUN || command >= COMMAND_RECOVER;
}

void plan_free(struct plan *plan)
{
    for (uint32_t i = 0; i < plan->app_count; i++)
        app_free(&plan->apps[i]);
    layout_free(plan->layout);
    strings_free(&plan->settings.shell);
    strings_free(&plan->settings.binding.pins);
    strings_free(&plan->stage);
    strings_free(&plan->ship_also);
    strings_free(&plan->share_dirs);
    strings_free(&plan->kept);
    free(plan->apps);
    free(plan->cpus);
    free(plan->settings.readers);
    *plan = (struct plan){0};
}

uint32_t plan_size(const struct plan *plan)
{
    uint32_t size = 0;
    for (uint32_t i = 0; i < plan->app_count; i++)
        size += plan->apps[i].count;
    return size;
}

char *plan_command(const struct plan *plan)
{
    struct strings programs = {0};
    for (uint32_t i = 0; i < plan->app_count; i++)
        strings_take(&programs, strings_join(&plan->apps[i].argv, " "));
    char *command = strings_join(&programs, " : ");
    strings_free(&programs);
    return command;
}

char *plan_check_readers(const struct plan *plan)
{
    const struct settings *settings = &plan->settings;
    struct range last =
        settings->reader_count ? settings->readers[settings->reader_count - 1] : (struct range){0};
    if (last.count == MAX_RANKS || last.first + last.count <= plan_size(plan))
        return NULL;
    return text_format("--stdin names rank %u, but the job's last rank is %u", last.first + last.count - 1,
                       plan_size(plan) - 1);
}

char *plan_misfit(const struct plan *plan, uint32_t app, const char *cpu)
{
    struct cpu_type type = plan->cpus[app];
    if (!type.machine || cpu_type_runs_on(type, cpu))
        return NULL;
    return text_format("%s is built for %s, but the CPU is %s; build it for that, and name the cross "
                       "compiler's tree with --sysroot",
                       plan->apps[app].argv.items[0], cpu_type_name(type), cpu);
}

bool output_needs_ranks(const struct output_plan *output)
{
    return output->label[0] || output->label[1] || output->file[0] || output->file[1];
}
