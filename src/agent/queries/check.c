#include "agent/queries/check.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sysinfo.h>
#include <unistd.h>

#include "agent/core/acks.h"
#include "agent/core/self.h"
#include "agent/queries/check_libraries.h"
#include "agent/queries/file_query.h"
#include "agent/queries/survey.h"
#include "agent/ranks/cpu_bind.h"
#include "agent/ranks/environment.h"
#include "agent/tree/tcp_connect.h"
#include "base/digest.h"
#include "base/file.h"
#include "base/gpus.h"
#include "base/net.h"
#include "common/environ.h"
#include "common/launch.h"
#include "files/node.h"

static struct {
    uint32_t tag, timeout;
    struct strings cells;
    struct link_token token;
    struct tcp_listener *listener;
    struct net_interfaces own;
    size_t dialling;
    struct app app;
} check;

static void answer(void)
{
    agent_row(check.tag, NO_PROC, &check.cells);
    ack_done(check.tag);
}

/* Callers name the node that they mean, so another machine at the same address does not count. */
static const struct link_token *find_token(uint32_t node)
{
    return node == check.token.node ? &check.token : NULL;
}

static void admit(uint32_t node, int fd)
{
    (void)node;
    close(fd);
}

static void add_hardware(void)
{
    struct sysinfo system = {0};
    struct environment env = environment_begin(environ, false, &(struct strings){0});
    struct gpus gpus = gpus_read("", &env.entries);
    sysinfo(&system);
    strings_add_format(&check.cells, "%u", cpu_bind_topology()->objects[LEVEL_SOCKET]);
    strings_add_format(&check.cells, "%llu", (unsigned long long)system.totalram * system.mem_unit);
    strings_add_format(&check.cells, "%u", gpus.count);
    if (gpus.problem)
        agent_note(NOTE_WARNING, "%s", gpus.problem);
    gpus_free(&gpus);
    environment_free(&env);
}

static void open_listener(struct reader *body)
{
    wire_link_token((struct wire){.in = body}, &check.token);
    check.token.node = agent_self()->node;
    check.listener = tcp_listener_open(find_token, admit);
    const char *wanted = agent_self()->job->settings.interface;
    struct strings addresses = net_addresses(wanted);
    char *problem = environment_network_problem(wanted);
    check.own = net_interfaces(wanted);
    strings_add_format(&check.cells, "%u", tcp_listener_port(check.listener));
    strings_take(&check.cells, strings_join(&addresses, " "));
    strings_take(&check.cells, problem ? problem : text_copy(""));
    strings_free(&addresses);
}

static void only_listen(struct reader *body)
{
    open_listener(body);
    answer();
}

static void describe(struct reader *body)
{
    open_listener(body);
    strings_add(&check.cells, VERSION);
    strings_add(&check.cells, survey_cpu_type());
    strings_add_format(&check.cells, "%u", cpuset_count_own());
    strings_add_format(&check.cells, "%llu", (unsigned long long)wall_clock());
    add_hardware();
    answer();
}

/* A peer is dialled at all its addresses together, and then at each that lies on a network of this node. */
struct peer {
    struct link_token token;
    uint16_t port;
    struct strings addresses;
    uint32_t next;                       /* in `addresses` */
    const struct net_interface *network; /* that is being tried, or NULL for any */
};

static const struct net_interface *own_with(const char *address)
{
    for (const struct net_interface *own = check.own.items; own < check.own.items + check.own.count; own++)
        if (text_equal(own->address, address))
            return own;
    return NULL;
}

/* An address that this node has too, as on docker0, is no way to the peer. */
static const struct net_interface *network_of(const char *address)
{
    if (own_with(address))
        return NULL;
    for (const struct net_interface *own = check.own.items; own < check.own.items + check.own.count; own++)
        if (net_in_subnet(address, own->subnet))
            return own;
    return NULL;
}

/* Open MPI and Intel MPI dial such an address all the same. Two names of one machine share every address. */
static bool warn_of_twin(const struct peer *peer)
{
    const struct net_interface *twin = NULL, *sound = NULL;
    for (uint32_t i = 0; i < peer->addresses.count; i++) {
        twin = twin ? twin : own_with(peer->addresses.items[i]);
        sound = sound ? sound : network_of(peer->addresses.items[i]);
    }
    if (twin && sound)
        agent_note(NOTE_WARNING, "%s has the address %s on another node too, so MPI may hang; give -iface %s",
                   twin->name, twin->address, sound->subnet);
    return twin && sound;
}

/* One call at a time to each peer, or a large cluster would crowd its listener. */
static void reached(void *context, int fd, int error)
{
    (void)error;
    struct peer *peer = context;
    bool go_on = fd >= 0 || peer->network;
    strings_add_format(&check.cells, "%u", peer->token.node);
    strings_add(&check.cells, peer->network ? peer->network->subnet : "");
    strings_add(&check.cells, peer->network ? peer->network->name : "");
    strings_add(&check.cells, fd >= 0 ? "yes" : "");
    file_close(&fd);
    while (go_on && peer->next < peer->addresses.count) {
        struct strings one = {&peer->addresses.items[peer->next++], 1};
        if ((peer->network = network_of(one.items[0]))) {
            tcp_dial_start(&one, peer->port, &peer->token, check.timeout, reached, peer);
            return;
        }
    }
    strings_free(&peer->addresses);
    free(peer);
    if (!--check.dialling)
        answer();
}

static void reach(struct reader *body)
{
    check.timeout = get_u32(body);
    for (bool warned = false; body->size && !body->bad;) {
        struct peer *peer = mem_new(1, sizeof *peer);
        peer->token = check.token;
        peer->token.node = get_u32(body);
        peer->port = get_u16(body);
        strings_split(&peer->addresses, get_string(body), " ");
        warned = warned || warn_of_twin(peer);
        tcp_dial_start(&peer->addresses, peer->port, &peer->token, check.timeout, reached, peer);
        check.dialling++;
    }
    if (!check.dialling)
        answer();
}

/* False with errno. */
static bool add_up(const char *path, uint64_t *sum)
{
    struct digest digest = {0};
    bool read = digest_add_file(&digest, path);
    *sum = digest_end(digest).high;
    return read;
}

static void read_program(void)
{
    struct app *app = &check.app;
    struct environment env = environment_begin(environ, false, &app->env);
    launch_expand_home(&app->directory);
    bool entered = file_chdir(app->directory) == 0;
    char *path = entered ? launch_find_program(app, &env.entries) : NULL;
    uint64_t sum;
    if (path && add_up(path, &sum)) {
        strings_add(&check.cells, "");
        strings_add_format(&check.cells, "%016llx", (unsigned long long)sum);
        check_libraries_describe(path, &env.entries, add_up, &check.cells);
    } else {
        strings_add_format(&check.cells, "cannot %s %s: %s",
                           path      ? "read"
                           : entered ? "run"
                                     : "enter",
                           entered ? app->argv.items[0] : app->directory, strerror(errno));
        strings_add(&check.cells, "");
    }
    agent_row(check.tag, NO_PROC, &check.cells);
    free(path);
    environment_free(&env);
}

static void program_was_read(const struct task_end *end)
{
    app_free(&check.app);
    if (end->message) {
        strings_add(&check.cells, end->message);
        strings_add(&check.cells, "");
        agent_row(check.tag, NO_PROC, &check.cells);
    }
    ack_done(check.tag);
}

static void examine_program(struct reader *body)
{
    check.app = get_app(body);
    file_query_start(read_program, HANG_ON_NODE, program_was_read);
}

static void try_sharing(void)
{
    char *problem = agent_self()->node == HEAD ? NULL : share_try(&agent_self()->job->exports);
    strings_take(&check.cells, problem ? problem : text_copy(""));
    agent_row(check.tag, NO_PROC, &check.cells);
}

static void examine_sharing(struct reader *body)
{
    (void)body;
    file_query_start(try_sharing, HANG_ON_NODE, program_was_read);
}

void check_node(struct frame *frame)
{
    static void (*const steps[])(struct reader *) = {[CHECK_LISTEN] = only_listen,
                                                     [CHECK_DESCRIBE] = describe,
                                                     [CHECK_REACH] = reach,
                                                     [CHECK_PROGRAM] = examine_program,
                                                     [CHECK_SHARE] = examine_sharing};
    uint8_t step = get_u8(&frame->body);
    check.tag = frame->tag;
    if (step < COUNT(steps))
        steps[step](&frame->body);
}

void check_stop_listening(void)
{
    tcp_listener_close(check.listener);
    check.listener = NULL;
}
