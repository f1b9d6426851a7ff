#include "coordinator/check_network.h"

#include <stdlib.h>

#include "agent/queries/check.h"
#include "agent/tree/tcp_connect.h"
#include "common/hostlist.h"
#include "common/rows.h"
#include "coordinator/driver.h"

/* Each node tries so many of the next ones: all of a small cluster, and a ring through a large one. */
enum { MOST_PEERS = 64 };

static struct {
    struct network_check how;
    struct strings *says; /* by node: its row of `check_description` */
    uint32_t node_count, pending;
} network;

static bool takes_part(uint32_t node)
{
    const struct strings *says = &network.says[node];
    return driver_records()->nodes[node].host != NO_HOST && says->count && !*cell(says, SAYS_NO_NETWORK);
}

/* The peers whose calls on this subnet, or with "" by any route, were answered, or were not. */
static struct strings peers_on(const struct strings *calls, const char *subnet, bool answered)
{
    struct strings names = {0};
    for (uint32_t at = 0, peer; at < calls->count; at += CALL_CELLS)
        if (text_equal(cell(calls, at + CALL_SUBNET), subnet) &&
            (*cell(calls, at + CALL_ANSWERED) != '\0') == answered &&
            text_number(cell(calls, at + CALL_PEER), 0, driver_records()->node_count - 1, &peer) &&
            !strings_have(&names, driver_records()->hosts[peer].name))
            strings_add(&names, driver_records()->hosts[peer].name);
    return names;
}

static uint32_t count_peers_on(const struct strings *calls, const char *subnet, bool answered)
{
    struct strings names = peers_on(calls, subnet, answered);
    uint32_t count = names.count;
    strings_free(&names);
    return count;
}

/* A subnet on which every peer answered that can be reached at all, or NULL. */
static const char *sound_subnet(const struct strings *calls)
{
    uint32_t reached = count_peers_on(calls, "", true);
    for (uint32_t at = 0; at < calls->count; at += CALL_CELLS) {
        const char *subnet = cell(calls, at + CALL_SUBNET);
        if (*subnet && count_peers_on(calls, subnet, true) == reached &&
            !count_peers_on(calls, subnet, false))
            return subnet;
    }
    return NULL;
}

static void note_network(const struct answer *answer, const char *subnet, const char *interface)
{
    struct strings names = peers_on(&answer->cells, subnet, false);
    struct buffer hosts = {0}, problem = {0};
    hostlist_fold(&names, &hosts);
    const char *sound = names.count && *subnet ? sound_subnet(&answer->cells) : NULL;
    if (*subnet)
        put_format(&problem,
                   "%s (%s) is up but passes nothing to %s, so MPI may hang; look at its cable and firewall",
                   interface, subnet, buffer_text(&hosts));
    else
        put_format(&problem, "cannot reach %s by TCP, as MPI must; look for a firewall", buffer_text(&hosts));
    if (sound)
        put_format(&problem, ", or give -iface %s", sound);
    if (!*subnet && network.how.called)
        network.how.called(answer->node, !names.count);
    if (names.count)
        network.how.note(answer->node, buffer_text(&problem));
    buffer_free(&problem);
    buffer_free(&hosts);
    strings_free(&names);
}

static void note_reach(void *context, struct answers *answers)
{
    (void)context;
    for (size_t i = 0; i < answers->count; i++) {
        const struct answer *answer = &answers->items[i];
        struct strings noted = {0};
        note_network(answer, "", "");
        for (uint32_t at = 0; at < answer->cells.count; at += CALL_CELLS) {
            const char *subnet = cell(&answer->cells, at + CALL_SUBNET);
            if (*subnet && !strings_have(&noted, subnet)) {
                strings_add(&noted, subnet);
                note_network(answer, subnet, cell(&answer->cells, at + CALL_INTERFACE));
            }
        }
        strings_free(&noted);
    }
    if (!--network.pending)
        network.how.done();
}

static void ask_to_reach(uint32_t node)
{
    struct buffer body = {0};
    uint32_t count = network.node_count;
    put_u8(&body, CHECK_REACH);
    put_u32(&body, network.how.timeout);
    for (uint32_t peer = (node + 1) % count, peers = 0; peer != node && peers < MOST_PEERS;
         peer = (peer + 1) % count) {
        if (!takes_part(peer))
            continue;
        const struct strings *says = &network.says[peer];
        put_u32(&body, peer);
        put_u16(&body, (uint16_t)strtoul(cell(says, SAYS_PORT), NULL, 10));
        put_string(&body, cell(says, SAYS_ADDRESSES));
        peers++;
    }
    network.pending++;
    driver_order(MSG_CHECK, node, &body, note_reach, NULL);
}

static void described(void *context, struct answers *answers)
{
    network.node_count = driver_records()->node_count;
    network.says = mem_new(network.node_count, sizeof *network.says);
    for (const struct answer *answer = answers->items; answer < answers->items + answers->count; answer++) {
        strings_add_all(&network.says[answer->node], &answer->cells);
        if (network.how.described)
            network.how.described(answer);
    }
    network.pending = 1;
    for (uint32_t node = 0; node < network.node_count; node++)
        if (takes_part(node))
            ask_to_reach(node);
    note_reach(context, &(struct answers){0});
}

void check_network(const struct network_check *how)
{
    struct buffer body = {0};
    struct link_token token = link_token_create(HEAD);
    network.how = *how;
    put_u8(&body, how->described ? CHECK_DESCRIBE : CHECK_LISTEN);
    wire_link_token((struct wire){.out = &body}, &token);
    driver_order(MSG_CHECK, ALL_NODES, &body, described, NULL);
}
