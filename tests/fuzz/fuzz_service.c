/* Messages between services, while each rank waits for all that it can wait for. */
#include "pmi/pmix/pmix.h"
#include "tests/fuzz/service_script.h"

static void request(struct peer *peer, struct buffer *body)
{
    peer_frame(peer, 100, contents(body));
    buffer_free(body);
}

static struct peer *script_open(uint32_t proc)
{
    struct peer *pmi = peer_open(CLIENT_PMI, proc), *peer = peer_connect(proc, "5.0.8");
    if (proc == 0)
        return peer;
    peer_ask(pmi, "cmd=barrier_in\ncmd=init pmi_version=2\n37    cmd=info-getnodeattr;key=k;wait=TRUE;");
    struct buffer body = {0};
    put_u8(pack_one(&body), PMIX_GET);
    put_string(pack_one(&body), FIRST);
    put_u32(pack_one(&body), 0);
    pack_list(&body, 0);
    request(peer, &body);
    put_u8(pack_one(&body), PMIX_LOOKUP);
    put_u32(pack_one(&body), 0);
    pack_size(pack_one(&body), 1);
    put_string(pack_one(&body), "svc");
    pack_list(&body, 1);
    pack_info(&body, "pmix.wait", TYPE_NONE);
    request(peer, &body);
    put_u8(pack_one(&body), PMIX_CONNECT);
    pack_list(&body, 0);
    request(peer, &body);
    put_u8(pack_one(&body), PMIX_REGISTER);
    pack_list(&body, 1);
    put_u32(&body, 1);
    request(peer, &body);
    return peer;
}

/* The letter chooses the end of an edge: a and b go up to nodes 0 and 1, c and d down to nodes 1 and 2. */
static void script_feed(struct peer *peer, uint32_t proc, struct reader data)
{
    (void)peer;
    if (proc < 2)
        service_from_child(service_of(proc), data);
    else
        service_from_parent(service_of(proc - 1), data);
    service_is_missing(service_of(2), data, 2);
}
