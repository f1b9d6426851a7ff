/* PMI-2 requests. The first rank's bytes go as they are; the others' get a length, in either style. */
#include "tests/fuzz/service_script.h"

static struct peer *script_open(uint32_t proc)
{
    struct peer *peer = peer_open(CLIENT_PMI, proc);
    peer_ask(peer, "cmd=init pmi_version=2 pmi_subversion=0\n");
    return peer;
}

static void script_feed(struct peer *peer, uint32_t proc, struct reader data)
{
    if (proc)
        put_format(&peer->input, "%*zu", proc % 2 ? 6 : -6, data.size);
    peer_send(peer, data.data, data.size);
}
