/* PMIx. The first rank's bytes go as they are, from the handshake on; the others' are bodies of requests. */
#include "tests/fuzz/service_script.h"

static struct peer *script_open(uint32_t proc)
{
    return proc ? peer_connect(proc, proc % 2 ? "4.2.2" : "6.1.0") : peer_open(CLIENT_PMIX, proc);
}

static void script_feed(struct peer *peer, uint32_t proc, struct reader data)
{
    if (proc)
        peer_frame(peer, 100, data);
    else
        peer_send(peer, data.data, data.size);
}
