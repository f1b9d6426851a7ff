/*
 * A simulated job: the real coordinator's machine, between a model of the agents and a model of the user, on
 * a virtual clock. One seed decides the job's shape, every delay and every fault.
 *
 *   agenda.c  the clock, the random numbers and the trace
 *   tree.c    the agents and their links, as in src/agent/
 *   ranks.c   the keepers and their ranks
 *   survey.c  what the nodes answer before the first world, and what must follow from it
 *   sets.c    the sets that are fetched while the job runs
 *   job.c     the plan, the front and the user, and the loop that runs it all
 *   judge.c   what must hold
 *   coverage.c  which cells of the machine's tables were reached
 */
#ifndef TESTS_SIMULATOR_SIM_H
#define TESTS_SIMULATOR_SIM_H

#include "coordinator/machine.h"

enum { MOST_HOSTS = 8, MOST_NODES = MOST_HOSTS + 1, MOST_PROCS = 32, MOST_TAGS = 64, MOST_BACKLOG = 96 };
/* Milliseconds. No message is slower than SLOWEST, which is less than a heartbeat. */
enum { SLOWEST = 900, NODE_TIMEOUT = 15000, START_TIMEOUT = 30000, HOUR = 3600 * 1000 };

/* An order, with the numbers from its body. */
struct order {
    enum message type;
    uint32_t node, tag, first, second;
};

/* Something that will happen. `who` is a node or a proc. */
struct step {
    void (*run)(struct step *step);
    uint32_t who;
    struct order order;
    struct event event;
};

struct sim_agent {
    enum { AGENT_ABSENT, AGENT_RUNNING, AGENT_DEAD } life;
    bool ending, done, alone, suspended, keeper_dead, has_files, has_view, holds, faulty;
    uint64_t suspended_at;
    uint32_t dead;                /* the procs of MSG_DEAD, as bits */
    uint64_t wrote_at;            /* when a rank here last wrote, or NEVER */
    uint32_t worlds, keeper_owes; /* the second: acknowledgements */
    uint8_t acks_awaited[MOST_TAGS];
    uint32_t route[MOST_NODES]; /* the child towards each node, or 0 */

    /* The link to its parent. `link` is the parent's view. */
    enum { NO_LINK, LOGGING_IN, LINKED, LEAVING } link;
    uint32_t parent, count;
    bool cut, mute, no_shell, tcp;    /* mute: it hears its parent, but is not heard */
    uint64_t clean_at;                /* a lost child that does not report is waited for until then */
    uint64_t down_clear, up_clear[2]; /* when the last message on each lane arrives */
    uint64_t tags_owed;               /* as bits */
    size_t backlog_size;
};

struct sim_rank {
    enum { RANK_UNKNOWN, RANK_STARTING, RANK_RUNNING, RANK_DYING, RANK_ENDED } state;
    uint32_t node;
    bool paused, aborted;
    struct rank_exit exit;
};

/* How often the schedules came to each kind of situation, so that the test can tell that they still do. */
enum sight {
    SAW_SUCCESS,
    SAW_RESTART,
    SAW_RESTART_DELAY,
    SAW_REPLACEMENT,
    SAW_WAIT_FOR_HOSTS,
    SAW_HOSTS_CAME_BACK,
    SAW_HOST_TRIED_AGAIN,
    SAW_LOSS_SURVIVED,
    SAW_LOST_SUBTREE,
    SAW_LOGIN_TAKEN_OVER,
    SAW_SPAWN,
    SAW_REFUSED_SPAWN,
    SAW_SUSPENSION,
    SAW_TIMEOUT,
    SAW_TIMEOUT_WHILE_DRAINING,
    SAW_OVERTAKEN_CRASH,
    SAW_SURVIVOR,
    SAW_QUERY,
    SAW_RESULTS_LEFT,
    SAW_FETCH_STOPPED,
    SAW_SET,
    SAW_SET_CUT_SHORT,
    SAW_MOUNT_FOR_SPAWN,
    SAW_SURVEY,
    SAW_LOSS_IN_SURVEY,
    SAW_STALL,
    SAW_SLOTS_HELD_BACK,
    SAW_LATE_NEWS_OF_DEATH,
    SAW_THREE_FAULTS,
    SIGHTS
};

extern struct sim {
    uint64_t now;
    struct plan plan;
    struct attempt attempt;
    struct machine *machine;
    const struct records *records;
    struct sim_agent agents[MOST_NODES];
    struct sim_rank ranks[MOST_PROCS];
    uint32_t trouble; /* in percent: how likely each thing is to go wrong */
    uint32_t faults, spawns, fetches_asked;
    bool fetch_stopped;
    bool over; /* EFFECT_EXIT has come */
    char *failure;
    uint32_t sights[SIGHTS];
} sim;

/* agenda.c */

/* With `trace`, all that happens is written there. */
void agenda_reset(uint32_t seed, struct buffer *trace);
uint32_t pick(uint32_t limit);
bool chance(uint32_t percent);
/* Mostly a millisecond or two, and now and then up to SLOWEST. */
uint32_t delay(void);
void at(uint64_t time, struct step step);
void after(uint64_t milliseconds, void (*run)(struct step *), uint32_t who);
/* Runs the next step if it is due before `limit`, and returns whether there was one. */
bool agenda_run_next(uint64_t limit);
void trace(const char *format, ...) PRINTF(1, 2);
/* Fails the schedule unless the condition holds. The first failure is kept. */
void require(bool condition, const char *format, ...) PRINTF(2, 3);

/* tree.c */

void tree_start_nodes(uint32_t parent, uint32_t first, uint32_t count, uint32_t fanout);
void tree_obey(uint32_t node, struct order order);
void tree_report(uint32_t node, struct event event);
void tree_check_done(uint32_t node);
/* Whether orders from the head still get there. */
bool tree_reaches(uint32_t node);
void tree_random_fault(struct step *step);

/* ranks.c */

void ranks_obey(uint32_t node, struct order order);
/* The node's ranks are gone without a report. */
void ranks_vanish(uint32_t node);
bool ranks_alive_on(uint32_t node);

/* survey.c */

void survey_draw(struct plan *plan);
void survey_put_answer(struct strings *cells, uint32_t node, uint32_t question);
/*
 * The status that a refusal after the survey must give. It fails the schedule if the refusal has no
 * ground.
 */
int survey_status_of(const char *message);
void survey_judge_world(const struct world *world);

/* sets.c */

void sets_begin_attempt(void);
/* Before the node's first rank starts. */
void sets_node_holds(uint32_t node);
void sets_hear_event(const struct event *event);
void sets_hear_effect(const struct effect *effect);

/* coverage.c */

void coverage_count(const struct effect *effect);
/* Names each cell and effect that no schedule has reached. */
void coverage_put_gaps(struct buffer *gaps);

/* job.c */

/* Runs one job, with all its attempts. Returns NULL, or what went wrong, to free. */
char *simulate(uint32_t seed, struct buffer *log);
void give_event(struct event event);

/* judge.c */

extern const char *const event_names[EVENT_KINDS];

void judge_begin_attempt(void);
/* These two come before the model does it. */
void judge_rank_writes(void);
void judge_node_gets_world(uint32_t node, uint32_t index);
/* These two come before and after the machine handles the event. */
void judge_event(const struct event *event);
void judge_handled(void);
void judge_effect(const struct effect *effect, const struct order *order);
void judge_end_attempt(void);

#endif
