/*
 * Plays a fuzzer's input to a chain of three MPI services. "~~" and a letter start each step, and the
 * bytes up to the next step are its data. The letters a to d choose a rank, which the target feeds; the
 * next ones make something happen to the rank that was chosen last.
 */
#ifndef TESTS_FUZZ_SERVICE_SCRIPT_H
#define TESTS_FUZZ_SERVICE_SCRIPT_H

#include "tests/unit/service_tree.h"

enum { RANKS = 4 };
enum step { STEP_REOPEN = RANKS, STEP_GONE, STEP_FAILED, STEP_TICK, STEP_WORLD, STEP_REROUTE, STEP_COUNT };

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* The target's own. */
static struct peer *script_open(uint32_t proc);
static void script_feed(struct peer *peer, uint32_t proc, struct reader data);

static void script_happen(enum step step, uint32_t proc, uint64_t now)
{
    if (step == STEP_GONE) {
        tree_gone(proc);
    } else if (step == STEP_FAILED) {
        tree_failed(proc);
    } else if (step == STEP_TICK) {
        tree_tick(now);
        service_is_missing(service_of(1), service_slow_barrier(service_of(tree_node_of(proc)), 1), 1);
    } else if (step == STEP_WORLD && tree.world_count == 1) {
        tree_start(tree_layout("12"));
        service_spawned(service_of(tree_node_of(proc)), tree.ticket, 1);
    } else if (step == STEP_REROUTE) {
        tree.vertices[2].parent = HEAD;
        service_rerouted(service_of(1));
        service_rerouted(service_of(HEAD));
    }
    tree_settle();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct peer *peers[RANKS];
    tree_create(3, 1, true);
    tree_start(tree_layout("0122"));
    for (uint32_t i = 0; i < RANKS; i++)
        peers[i] = script_open(i);
    struct reader script = reader_of(data, size);
    for (uint32_t proc = 0, step = 0, now = 0; !script.bad; now += 6000) {
        const char *end = memmem(script.data, script.size, "~~", 2);
        struct reader bytes = get_raw(&script, end ? (size_t)(end - script.data) : script.size);
        if (step < RANKS) {
            proc = step;
            /* A copy of the exact size, so that reading past it is noticed. */
            char *copy = memcpy(mem_new(bytes.size, 1), bytes.data, bytes.size);
            script_feed(peers[proc], proc, reader_of(copy, bytes.size));
            free(copy);
        }
        if (step == STEP_REOPEN || peers[proc]->error) {
            peer_close(peers[proc]);
            peers[proc] = script_open(proc);
        }
        script_happen(step, proc, now);
        get_raw(&script, 2);
        step = (uint8_t)(get_u8(&script) - 'a') % STEP_COUNT;
    }
    tree_destroy();
    return 0;
}

#endif
