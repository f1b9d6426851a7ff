/* MPI services wired as a tree in one process, and clients that talk to them. For tests and fuzzers. */
#ifndef TESTS_UNIT_SERVICE_TREE_H
#define TESTS_UNIT_SERVICE_TREE_H

#include <stdlib.h>
#include <string.h>

#include "pmi/service.h"

#define SECRET "00112233445566778899aabbccddeeff"
#define FIRST "mpilite-" SECRET "@1"
#define SECOND "mpilite-" SECRET "@2"

struct vertex {
    struct service *service;
    uint32_t parent;
    bool cut; /* what is sent to it is lost */
};

struct letter {
    uint32_t node;
    bool up;
    struct buffer bytes;
};

struct peer {
    struct peer *next;
    struct client *client;
    uint32_t node;
    struct buffer input, output, taken;
    const char *error;
};

static struct tree {
    struct vertex *vertices;
    uint32_t size;
    uint32_t at; /* the node whose service was last called, and so calls the hooks */
    struct world worlds[1024];
    uint32_t world_count, proc_count;
    struct peer *peers;
    struct letter *letters;
    size_t letter_count, sent, largest;
    struct buffer told, taken; /* a line for each call of the other hooks */
    uint32_t ticket;
    bool tolerant, held; /* the second: messages wait for tree_deliver */
} tree;

static inline bool tree_below(uint32_t top, uint32_t node)
{
    while (node < tree.size && node != top && node != HEAD)
        node = tree.vertices[node].parent;
    return node == top;
}

static inline bool hook_below(uint32_t node)
{
    return tree_below(tree.at, node);
}

static inline void tree_post(uint32_t node, bool up, struct reader message)
{
    struct letter *letter = APPEND(tree.letters, tree.letter_count);
    *letter = (struct letter){.node = node, .up = up};
    put_raw(&letter->bytes, message.data, message.size);
    tree.sent++;
    tree.largest = GREATER(tree.largest, message.size);
}

static inline void hook_up(struct reader message)
{
    if (tree.at == HEAD)
        abort();
    tree_post(tree.vertices[tree.at].parent, true, message);
}

static inline void hook_down(uint32_t node, struct reader message)
{
    for (uint32_t i = 1; i < tree.size; i++)
        if (tree.vertices[i].parent == tree.at && (node == ALL_NODES || tree_below(i, node)))
            tree_post(i, false, message);
}

static inline void hook_reply(void *handle, struct reader bytes)
{
    if (!((struct peer *)handle)->client)
        abort();
    put_raw(&((struct peer *)handle)->output, bytes.data, bytes.size);
}

static inline void hook_abort(uint32_t proc, int code, const char *text)
{
    put_format(&tree.told, "abort %u %d %s\n", proc, code, text);
}

static inline void tell_list(const char *name, const struct strings *list)
{
    for (uint32_t i = 0; i < list->count; i++)
        put_format(&tree.told, " %s[%s]", name, list->items[i]);
}

static inline void hook_spawn(uint32_t ticket, const struct spawn_request *request)
{
    tree.ticket = ticket;
    put_format(&tree.told, "spawn %u", request->proc);
    tell_list("preput", &request->preput);
    for (uint32_t i = 0; i < request->app_count; i++) {
        const struct app *app = &request->apps[i];
        put_format(&tree.told, " : %u host[%s] %s[%s] path[%s]", app->count, request->hosts[i],
                   app->directory_given ? "wdir" : "cwd", app->directory, app->path);
        tell_list("", &app->argv);
        tell_list("env", &app->env);
    }
    put_u8(&tree.told, '\n');
}

static inline bool hook_deserted(uint32_t proc)
{
    put_format(&tree.told, "left_barrier %u on %u\n", proc, tree.at);
    return tree.tolerant;
}

static inline void hook_litter(const char *path)
{
    put_format(&tree.told, "litter %s on %u\n", path, tree.at);
}

static inline void hook_directory(const char *path)
{
    put_format(&tree.told, "directory %s\n", path);
}

static inline void hook_log(enum note level, uint32_t proc, const char *text)
{
    put_format(&tree.told, "%s %u %s\n", level == NOTE_WARNING ? "warning" : "log", proc, text);
}

static inline struct service *service_of(uint32_t node)
{
    tree.at = node;
    return tree.vertices[node].service;
}

static inline struct service_config tree_config(uint32_t node)
{
    return (struct service_config){
        node,       "host", "j",  SECRET,        "0123456789abcdefABCDEF9876543210",
        "/scratch", 8,      4000, tree.tolerant, true};
}

static const struct service_hooks tree_hooks = {hook_reply,     hook_up,    hook_down,     hook_below,
                                                hook_abort,     hook_spawn, hook_deserted, hook_litter,
                                                hook_directory, hook_log};

/* A fanout of 1 makes a chain. */
static inline void tree_create(uint32_t size, uint32_t fanout, bool tolerant)
{
    tree =
        (struct tree){.vertices = mem_new(size, sizeof *tree.vertices), .size = size, .tolerant = tolerant};
    for (uint32_t i = 0; i < size; i++) {
        struct service_config config = tree_config(i);
        tree.vertices[i] =
            (struct vertex){service_create(&config, &tree_hooks), i ? (i - 1) / fanout : HEAD, false};
    }
}

static inline void tree_deliver(void)
{
    for (size_t i = 0; i < tree.letter_count; i++) {
        struct letter letter = tree.letters[i];
        struct reader message = reader_of(letter.bytes.data, letter.bytes.size);
        if (!tree.vertices[letter.node].cut)
            (letter.up ? service_from_child : service_from_parent)(service_of(letter.node), message);
        buffer_free(&letter.bytes);
    }
    free(tree.letters);
    tree.letters = NULL;
    tree.letter_count = 0;
}

static inline void tree_settle(void)
{
    if (!tree.held)
        tree_deliver();
}

/* Its last rank runs a second program. No node knows of it yet. */
static inline struct world *tree_plan(const uint32_t *nodes, uint32_t size)
{
    struct world *world = &tree.worlds[tree.world_count];
    *world = (struct world){.index = tree.world_count++, .first = tree.proc_count, .size = size};
    world->nodes = mem_copy(nodes, size * sizeof *nodes);
    if (size > 1)
        APPEND(world->apps, world->app_count)->count = size - 1;
    APPEND(world->apps, world->app_count)->count = 1;
    tree.proc_count += size;
    return world;
}

static inline void tree_start(const struct world *world)
{
    for (uint32_t i = 0; i < tree.size; i++)
        service_add_world(service_of(i), world);
    tree_settle();
}

/* The node of each rank, as a digit. */
static inline struct world *tree_layout(const char *layout)
{
    uint32_t nodes[32] = {0}, size = 0;
    for (; layout[size]; size++)
        nodes[size] = (uint32_t)(layout[size] - '0');
    return tree_plan(nodes, size);
}

static inline const struct world *tree_world_of(uint32_t proc)
{
    const struct world *world = tree.worlds;
    while (proc - world->first >= world->size)
        world++;
    return world;
}

static inline uint32_t tree_node_of(uint32_t proc)
{
    return tree_world_of(proc)->nodes[proc - tree_world_of(proc)->first];
}

static inline void tree_gone(uint32_t proc)
{
    service_leaving(service_of(tree_node_of(proc)), proc);
    tree_deliver();
    for (uint32_t node = tree_node_of(proc);; node = tree.vertices[node].parent) {
        service_gone(service_of(node), proc);
        tree_deliver();
        if (node == HEAD)
            break;
    }
}

static inline void tree_failed(uint32_t proc)
{
    for (uint32_t i = 0; i < tree.size; i++)
        if (!tree.vertices[i].cut)
            service_failed(service_of(i), proc);
    tree_settle();
}

static inline void tree_tick(uint64_t now)
{
    for (uint32_t i = 0; i < tree.size; i++)
        service_tick(service_of(i), now);
    tree_settle();
}

static inline const char *hand_over(struct buffer *from, struct buffer *to)
{
    buffer_free(to);
    *to = *from;
    *from = (struct buffer){0};
    return buffer_text(to);
}

/* What the hooks were told since the last call. */
static inline const char *tree_told(void)
{
    return hand_over(&tree.told, &tree.taken);
}

static inline struct peer *peer_open(enum client_kind kind, uint32_t proc)
{
    struct peer *peer = mem_new(1, sizeof *peer);
    peer->node = tree_node_of(proc);
    peer->client = client_open(service_of(peer->node), kind, proc, peer);
    peer->next = tree.peers;
    return tree.peers = peer;
}

static inline void peer_close(struct peer *peer)
{
    tree.at = peer->node;
    client_close(peer->client);
    peer->client = NULL;
    tree_settle();
}

static inline void peer_send(struct peer *peer, const void *bytes, size_t size)
{
    put_raw(&peer->input, bytes, size);
    tree.at = peer->node;
    while (client_serve(peer->client, &peer->input))
        continue;
    peer->error = client_error(peer->client);
    tree_settle();
}

/* What it was sent since the last call. */
static inline const char *peer_heard(struct peer *peer)
{
    return hand_over(&peer->output, &peer->taken);
}

static inline const char *peer_ask(struct peer *peer, const char *text)
{
    peer_send(peer, text, strlen(text));
    return peer_heard(peer);
}

enum { PMIX_HEADER = 16 }; /* as a 64-bit client sends it */

static inline void peer_greet(struct peer *peer, const char *namespace, uint32_t rank, const char *version)
{
    struct buffer hello = {0};
    put_raw(&hello, "native", 7);
    put_bytes(&hello, "\0\0\0\0\0\0\0", 8);
    put_u8(&hello, 0);
    put_raw(&hello, namespace, strlen(namespace) + 1);
    put_u32(&hello, rank);
    put_raw(&hello, version, strlen(version) + 1);
    put_raw(&hello, "v3\0\1hash", 9);
    uint32_t header[4] = {UINT32_MAX, UINT32_MAX, (uint32_t)hello.size, 0};
    peer_send(peer, header, PMIX_HEADER);
    peer_send(peer, hello.data, hello.size);
    buffer_free(&hello);
}

static inline struct peer *peer_connect(uint32_t proc, const char *version)
{
    const struct world *world = tree_world_of(proc);
    struct peer *peer = peer_open(CLIENT_PMIX, proc);
    char *namespace = text_format("mpilite-" SECRET "@%u", world->index + 1);
    peer_greet(peer, namespace, proc - world->first, version);
    free(namespace);
    peer_heard(peer);
    return peer;
}

static inline void peer_frame(struct peer *peer, uint32_t tag, struct reader body)
{
    struct buffer frame = {0};
    put_u32(&frame, 0);
    put_u32(&frame, tag);
    put_u32(&frame, (uint32_t)body.size);
    put_raw(&frame, "\0\0\0", PMIX_HEADER - frame.size);
    put_raw(&frame, body.data, body.size);
    peer_send(peer, frame.data, frame.size);
    buffer_free(&frame);
}

static inline void tree_destroy(void)
{
    tree.held = false;
    for (struct peer *peer = tree.peers; peer; peer = peer->next)
        peer_close(peer);
    for (struct peer *peer = tree.peers, *next; peer; peer = next) {
        next = peer->next;
        buffer_free(&peer->input);
        buffer_free(&peer->output);
        buffer_free(&peer->taken);
        free(peer);
    }
    tree_deliver();
    for (uint32_t i = 0; i < tree.size; i++)
        service_destroy(service_of(i));
    for (uint32_t i = 0; i < tree.world_count; i++)
        world_free(&tree.worlds[i]);
    free(tree.vertices);
    buffer_free(&tree.told);
    buffer_free(&tree.taken);
    tree = (struct tree){0};
}

#endif
