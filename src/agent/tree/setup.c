#include "agent/tree/setup.h"

#include <stdlib.h>

void put_setup(struct buffer *buffer, const struct setup *setup)
{
    put_strings(buffer, &setup->addresses);
    put_string(buffer, setup->name);
    put_u16(buffer, setup->port);
    put_u8(buffer, setup->under_head);
    put_link_token(buffer, &setup->token);
    put_job(buffer, &setup->job);
    put_u32(buffer, setup->count);
    for (uint32_t i = 0; i < setup->count; i++)
        put_host(buffer, &setup->hosts[i]);
}

struct setup get_setup(struct reader *reader)
{
    struct setup setup = {.addresses = get_strings(reader)};
    setup.name = text_copy(get_string(reader));
    setup.port = get_u16(reader);
    setup.under_head = get_u8(reader);
    setup.token = get_link_token(reader);
    setup.job = get_job(reader);
    setup.count = get_count(reader, 12);
    setup.hosts = mem_new(setup.count, sizeof *setup.hosts);
    for (uint32_t i = 0; i < setup.count; i++) {
        setup.hosts[i] = get_host(reader);
        host_own(&setup.hosts[i]);
    }
    reader->bad |= !setup.count;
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
