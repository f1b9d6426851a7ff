/* PMI-1 requests. */
#include "tests/fuzz/service_script.h"

static struct peer *script_open(uint32_t proc)
{
    return peer_open(CLIENT_PMI, proc);
}

static void script_feed(struct peer *peer, uint32_t proc, struct reader data)
{
    (void)proc;
    peer_send(peer, data.data, data.size);
}
