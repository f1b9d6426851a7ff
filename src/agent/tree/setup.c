#include "agent/tree/setup.h"

#include <stdlib.h>

static void wire_setup(struct wire wire, struct setup *setup)
{
    wire_strings(wire, &setup->addresses);
    wire_text(wire, &setup->name);
    WIRE_NUMBER(wire, setup->port);
    WIRE_NUMBER(wire, setup->under_head);
    wire_link_token(wire, &setup->token);
    wire_job(wire, &setup->job);
    setup->count = wire_count(wire, setup->count, 12);
    if (wire.in)
        setup->hosts = mem_new(setup->count, sizeof *setup->hosts);
    for (uint32_t i = 0; i < setup->count; i++)
        wire_host(wire, &setup->hosts[i]);
}

void put_setup(struct buffer *buffer, const struct setup *setup)
{
    struct setup copy = *setup;
    wire_setup((struct wire){.out = buffer}, &copy);
}

struct setup get_setup(struct reader *reader)
{
    struct setup setup = {0};
    wire_setup((struct wire){.in = reader}, &setup);
    for (uint32_t i = 0; i < setup.count; i++)
        host_own(&setup.hosts[i]);
    reader->bad |= !setup.count || !setup.job.settings.fanout;
    return setup;
}

void setup_free(struct setup *setup)
{
    strings_free(&setup->addresses);
    free(setup->name);
    job_free(&setup->job);
    for (uint32_t i = 0; i < setup->count; i++)
        host_free(&setup->hosts[i]);
    free(setup->hosts);
}
