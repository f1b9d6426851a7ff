#include "agent/ranks/pmi_sockets.h"

#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "agent/core/self.h"
#include "agent/ranks/keeper_link.h"
#include "agent/ranks/last_words.h"
#include "agent/ranks/output.h"
#include "agent/tree/children.h"
#include "base/acceptor.h"
#include "base/net.h"
#include "common/scratch.h"

enum {
    HANDSHAKE_TIMEOUT = 60 * 1000,
    MOST_UNIDENTIFIED = 64, /* connections without a handshake, beyond one for each rank */
    MOST_UNREAD = 1 << 20,
    SLOW_BARRIER = 30 * 1000,
    TICK = 1000,
};

struct connection {
    struct stream stream;
    struct client *client;
    enum client_kind kind;
    struct rank *rank; /* NULL before a PMIx handshake */
    struct timer deadline;
    uint32_t needs; /* its replies are held until the keeper has made so many directories */
    struct buffer held;
};

static struct {
    struct service *service;
    uint32_t worlds, procs; /* how many so far */
    bool (*left_barrier)(uint32_t);
    struct acceptor acceptor;
    size_t unidentified;
    struct connection *serving;
    uint32_t directories_asked, directories_made;
    bool slow_barrier_told;
    struct timer tick;
} sockets;

struct service *pmi_sockets_service(void)
{
    return sockets.service;
}

static void tick(void *context)
{
    service_tick(sockets.service, loop_now());
    struct reader barrier = service_slow_barrier(sockets.service, SLOW_BARRIER);
    if (!barrier.bad && !sockets.slow_barrier_told) {
        sockets.slow_barrier_told = true;
        agent_self()->up(&(struct frame){MSG_SLOW_BARRIER, agent_self()->node, 0, barrier});
    }
    if (service_waiting(sockets.service))
        timer_start(&sockets.tick, TICK, tick, context);
}

static void keep_time(void)
{
    if (!timer_running(&sockets.tick) && service_waiting(sockets.service))
        tick(NULL);
}

static void disconnect(void *context)
{
    struct connection *connection = context;
    if (connection->rank && connection->rank->connections[connection->kind] == connection)
        connection->rank->connections[connection->kind] = NULL;
    sockets.unidentified -= !connection->rank;
    client_close(connection->client);
    timer_stop(&connection->deadline);
    stream_flush(&connection->stream);
    stream_close(&connection->stream);
    buffer_free(&connection->held);
    loop_free(connection);
}

static void hear_end(void *context, int error)
{
    (void)error;
    disconnect(context);
}

static size_t unread(const struct connection *connection)
{
    return connection->stream.out.size + connection->held.size;
}

static void hear(void *context)
{
    struct connection *connection = context;
    struct stream *stream = &connection->stream;
    /* One read may hold thousands of requests, each with a large reply. */
    sockets.serving = connection;
    while (unread(connection) <= MOST_UNREAD && client_serve(connection->client, &stream->in))
        continue;
    const char *why = client_error(connection->client);
    uint32_t proc;
    if (!connection->rank && client_proc(connection->client, &proc) &&
        (connection->rank = ranks_find(proc))) {
        /* Under -pmi-port, it takes the place of the rank's inherited socket. */
        connection->kind = client_kind(connection->client);
        if (connection->kind == CLIENT_PMI && connection->rank->connections[CLIENT_PMI])
            disconnect(connection->rank->connections[CLIENT_PMI]);
        connection->rank->connections[connection->kind] = connection;
        sockets.unidentified--;
        timer_stop(&connection->deadline);
    }
    const char *protocol = connection->kind == CLIENT_PMI ? "PMI" : "PMIx";
    if (why && connection->rank)
        agent_note(NOTE_WARNING, "closed the %s connection of rank %u: %s", protocol,
                   connection->rank->proc - connection->rank->world->first, why);
    else if (why && client_kind(connection->client) == CLIENT_PMI) /* It may have closed the port to ranks. */
        agent_note(NOTE_WARNING, "refused a PMI connection: %s", why);
    else if (why)
        agent_note(NOTE_VERBOSE, "refused a PMIx connection: %s", why);
    if (why)
        disconnect(connection);
    else if (unread(connection) > MOST_UNREAD || client_must_wait(connection->client))
        stream_pause(stream, true);
    keep_time();
}

static void hear_again(void *context)
{
    struct connection *connection = context;
    client_drained(connection->client);
    if (!connection->stream.paused)
        return;
    stream_pause(&connection->stream, false);
    hear(connection);
}

static struct connection *open_connection(int fd, enum client_kind kind, struct rank *rank)
{
    struct connection *connection = mem_new(1, sizeof *connection);
    connection->stream = (struct stream){
        .on_input = hear, .on_end = hear_end, .on_drained = hear_again, .context = connection};
    connection->kind = kind;
    connection->rank = rank;
    connection->client = client_open(sockets.service, kind, rank ? rank->proc : NO_PROC, connection);
    stream_open(&connection->stream, fd, fd);
    return connection;
}

int pmi_sockets_connect(struct rank *rank)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return -1;
    rank->connections[CLIENT_PMI] = open_connection(ends[0], CLIENT_PMI, rank);
    return ends[1];
}

/* A caller can start programs, and any user of this host can reach the port. Returns NULL, or why it is
 * refused. */
static const char *judge_caller(int fd)
{
    static bool warned;
    uid_t user = net_tcp_user(fd);
    if (user != (uid_t)-1)
        return user != geteuid() ? "it is another user's"
               : sockets.unidentified >= ranks_count() + MOST_UNIDENTIFIED
                   ? "too many have yet to name their rank"
                   : NULL;
    /* The owner of a connection that has closed is unknown on any kernel. */
    if (!warned && !poll(&(struct pollfd){fd, POLLRDHUP, 0}, 1, 0)) {
        warned = true;
        agent_note(NOTE_WARNING,
                   "Open MPI and -pmi-port cannot work here: this kernel does not tell who owns a "
                   "TCP connection (it has neither sock_diag nor /proc/net/tcp)");
    }
    return "its owner is not known";
}

static void accept_pmix(void *context, int fd)
{
    (void)context;
    const char *why = judge_caller(fd);
    if (why) {
        agent_note(NOTE_VERBOSE, "refused a PMIx connection: %s", why);
        close(fd);
    } else {
        struct connection *connection = open_connection(fd, CLIENT_PMIX, NULL);
        timer_start(&connection->deadline, HANDSHAKE_TIMEOUT, disconnect, connection);
        sockets.unidentified++;
    }
}

/* Serves what is left to read on a connection, and closes it, which makes `*connection` NULL. */
static void drain(struct connection *const *connection)
{
    enum { MOST_READS = 16 };
    /* Replies that nobody will read must not hold back an abort. */
    stream_hang_up(&(*connection)->stream);
    client_end((*connection)->client);
    hear_again(*connection);
    for (int i = 0; i < MOST_READS && *connection && stream_read(&(*connection)->stream); i++)
        continue;
    if (*connection)
        disconnect(*connection);
}

bool pmi_sockets_drain(struct rank *rank)
{
    for (int kind = CLIENT_PMI; kind <= CLIENT_PMIX; kind++)
        if (rank->connections[kind])
            drain(&rank->connections[kind]);
    service_leaving(sockets.service, rank->proc);
    return service_unfinished(sockets.service, rank->proc);
}

static void reply(void *handle, struct reader bytes)
{
    struct connection *connection = handle;
    if (connection->needs > sockets.directories_made)
        put_raw(&connection->held, bytes.data, bytes.size);
    else
        stream_write(&connection->stream, bytes, reader_of(NULL, 0));
}

static void send_up(struct reader message)
{
    agent_self()->up(&(struct frame){MSG_PMI, agent_self()->node, 0, message});
}

static void send_down(uint32_t node, struct reader message)
{
    tree_pass_down(&(struct frame){MSG_PMI, node, 0, message});
}

static void abort_job(uint32_t proc, int code, const char *text)
{
    struct rank *rank = ranks_find(proc);
    if (rank)
        output_flush_rank(rank);
    struct buffer body = {0};
    put_rank_exit(&body,
                  &(struct rank_exit){EXIT_ABORT, code, .text = text,
                                      .misses_file = rank && last_words_miss_a_file(&rank->last_words)});
    agent_report(MSG_EXIT, proc, &body);
}

static void request_spawn(uint32_t ticket, const struct spawn_request *request)
{
    struct buffer body = {0};
    put_u32(&body, request->proc);
    put_strings(&body, &request->preput);
    put_u32(&body, request->app_count);
    const struct rank *caller = ranks_find(request->proc);
    for (uint32_t i = 0; i < request->app_count; i++) {
        if (caller)
            node_paths_translate(keeper_link_paths(), &caller->world->apps[caller->app], &request->apps[i]);
        put_app(&body, &request->apps[i]);
        put_string(&body, request->hosts[i]);
    }
    put_u32(&body, request->turn);
    agent_report(MSG_SPAWN, ticket, &body);
}

static void directory_made(uint32_t proc)
{
    const struct rank *rank = ranks_find(proc);
    struct connection *connection = rank ? rank->connections[CLIENT_PMIX] : NULL;
    sockets.directories_made++;
    if (!connection || connection->needs != sockets.directories_made)
        return;
    reply(connection, reader_of(connection->held.data, connection->held.size));
    buffer_free(&connection->held);
}

static void make_directory(const char *path)
{
    uint32_t proc = NO_PROC;
    client_proc(sockets.serving->client, &proc);
    sockets.serving->needs = ++sockets.directories_asked;
    keeper_link_make_directory(path, proc, directory_made);
}

static void log_line(enum note level, uint32_t proc, const char *text)
{
    const struct rank *rank = ranks_find(proc);
    agent_note(level, "rank %u: %s", rank ? proc - rank->world->first : proc, text);
}

void pmi_sockets_start(void)
{
    struct service_hooks hooks = {
        .reply = reply,
        .send_up = send_up,
        .send_down = send_down,
        .below = tree_holds,
        .abort = abort_job,
        .spawn = request_spawn,
        .left_barrier = sockets.left_barrier,
        .leftover_file = scratch_add_leftover,
        .make_directory = make_directory,
        .log = log_line,
    };
    static char name[JOB_ID_SIZE + 16];
    static struct utsname system;
    const struct agent *self = agent_self();
    const struct job *job = self->job;
    snprintf(name, sizeof name, "%s-%u", job->id, job->attempt);
    struct service_config config = {
        .node = self->node,
        .host = text_equal(self->host, "localhost") && uname(&system) == 0 ? system.nodename : self->host,
        .job = name,
        .secret = job->secret,
        .fabric_key = job->fabric_key,
        .scratch = scratch_path(job, self->node),
        .universe = job->settings.universe,
        .tolerant = job->settings.on_failure == FAILURE_CONTINUE,
        .pmi_port = job->settings.pmi_port,
    };
    int listener = net_listen(true, &config.pmix_port);
    if (listener < 0)
        agent_note(NOTE_VERBOSE, "cannot listen on loopback (%s), so Open MPI programs will not join",
                   strerror(errno));
    else
        acceptor_start(&sockets.acceptor, listener, accept_pmix, NULL);
    sockets.service = service_create(&config, &hooks);
}

void pmi_sockets_add_world(const struct world *world)
{
    sockets.worlds++;
    sockets.procs += world->size;
    service_add_world(sockets.service, world);
}

void pmi_sockets_judge_with(bool (*judge)(uint32_t))
{
    sockets.left_barrier = judge;
}

void pmi_sockets_gone(uint32_t proc)
{
    service_gone(sockets.service, proc);
}

void pmi_sockets_rerouted(void)
{
    if (sockets.worlds)
        service_rerouted(sockets.service);
}

void pmi_sockets_from_parent(struct reader message)
{
    service_from_parent(sockets.service, message);
}

void pmi_sockets_from_child(struct reader message)
{
    service_from_child(sockets.service, message);
    keep_time();
}

void pmi_sockets_dead(struct frame *frame)
{
    uint32_t proc = get_u32(&frame->body);
    for (uint32_t count = get_u32(&frame->body); count > 0 && proc < sockets.procs; count--)
        service_failed(sockets.service, proc++);
}

void pmi_sockets_spawned(struct frame *frame)
{
    uint32_t ticket = get_u32(&frame->body), world = get_u32(&frame->body);
    service_spawned(sockets.service, ticket, world < sockets.worlds ? world : 0);
}
