#include "agent/queries/survey.h"

#include <sys/utsname.h>

#include "agent/core/self.h"
#include "agent/ranks/cpu_bind.h"
#include "agent/ranks/environment.h"
#include "base/net.h"
#include "common/binding.h"

const char *survey_cpu_type(void)
{
    static struct utsname system;
    return uname(&system) == 0 ? system.machine : "";
}

static void add_hardware(struct strings *cells)
{
    struct hardware hardware = binding_measure(&agent_self()->job->settings.binding, cpu_bind_topology());
    strings_add_format(cells, "%u", hardware.cpus);
    strings_add_format(cells, "%u", hardware.objects);
}

/* The socket stays open, so that no other job is given the port before rank 0 listens on it. */
static void add_port(struct strings *cells, bool alone)
{
    uint16_t port = 0;
    strings_take(cells, environment_own_address(alone));
    strings_take(cells, net_reserve_port(&port) < 0 ? text_copy("") : text_format("%u", port));
}

void survey_answer(struct frame *frame)
{
    struct strings cells = {0};
    enum survey_question question = get_u8(&frame->body);
    if (question == SURVEY_HARDWARE)
        add_hardware(&cells);
    else if (question == SURVEY_CPU_TYPE)
        strings_add(&cells, survey_cpu_type());
    else
        add_port(&cells, get_u8(&frame->body));
    agent_row(frame->tag, NO_PROC, &cells);
}
