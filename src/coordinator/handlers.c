#include "coordinator/handlers.h"

#include "coordinator/ending.h"
#include "coordinator/messages.h"
#include "coordinator/nodes.h"
#include "coordinator/orders.h"
#include "coordinator/ranks.h"
#include "coordinator/restart.h"
#include "coordinator/sets.h"
#include "coordinator/stdin.h"
#include "coordinator/suspend.h"
#include "coordinator/worlds.h"

static void ignore(struct machine *machine, const struct event *event)
{
    (void)machine, (void)event;
}

/* The event cannot come in that phase. */
#define never NULL

/*
 * What each event does in each phase. After EVENT_TREE_DONE only the head's own answers still come from the
 * tree. JOB_OVER ignores the user's signals: the front remembers them, and hands them to the next attempt.
 */
/* clang-format off */
static event_handler *const handlers[EVENT_KINDS][JOB_PHASES] = {
    /*                        STARTING               RUNNING                ENDING           RESTARTING       DRAINING         OVER */
    [EVENT_NODE_JOINED]   = { nodes_joined,          nodes_joined,          nodes_joined,    never,           never,           never },
    [EVENT_NODE_LOST]     = { nodes_lost,            nodes_lost,            nodes_lost,      never,           never,           never },
    [EVENT_NOTE]          = { nodes_note,            nodes_note,            nodes_note,      nodes_note,      nodes_note,      ignore },
    [EVENT_RANK_STARTED]  = { ranks_on_start,        ranks_on_start,        ranks_on_start,  never,           never,           never },
    [EVENT_RANK_ENDED]    = { ranks_on_exit,         ranks_on_exit,         ranks_on_late,   never,           never,           never },
    [EVENT_RANK_ABORTED]  = { ranks_on_abort,        ranks_on_abort,        ranks_on_abort,  never,           never,           never },
    [EVENT_LEFT_BARRIER]  = { ranks_on_leave,        ranks_on_leave,        ignore,          ignore,          ignore,          ignore },
    [EVENT_SLOW_BARRIER]  = { ranks_on_slow_barrier, ranks_on_slow_barrier, ignore,          ignore,          ignore,          ignore },
    [EVENT_SPAWN]         = { worlds_spawn,          worlds_spawn,          ignore,          never,           never,           never },
    [EVENT_ROW]           = { orders_row,            orders_row,            orders_row,      orders_row,      orders_row,      orders_row },
    [EVENT_ACK]           = { orders_ack,            orders_ack,            orders_ack,      orders_ack,      orders_ack,      orders_ack },
    [EVENT_TREE_DONE]     = { never,                 never,                 ending_swept,    never,           never,           never },
    [EVENT_END]           = { ending_by_user,        ending_by_user,        ending_by_user,  ending_by_user,  ending_by_user,  ignore },
    [EVENT_SUSPEND]       = { suspend_command,       suspend_command,       suspend_command, suspend_command, suspend_command, never },
    [EVENT_RESUME]        = { suspend_command,       suspend_command,       suspend_command, suspend_command, suspend_command, never },
    [EVENT_FETCH_NOW]     = { sets_asked,            sets_asked,            sets_asked,      sets_asked,      sets_asked,      never },
    [EVENT_STDIN]         = { stdin_route,           stdin_route,           stdin_route,     ignore,          ignore,          ignore },
    [EVENT_STDIN_UNKEPT]  = { never,                 restart_unfed,         restart_unfed,   ignore,          ignore,          ignore },
    [EVENT_FRONT_STOPPED] = { suspend_front,         suspend_front,         suspend_front,   suspend_front,   suspend_front,   ignore },
    [EVENT_FRONT_RESUMED] = { suspend_front,         suspend_front,         suspend_front,   suspend_front,   suspend_front,   ignore },
    [EVENT_FRONT_DRAINED] = { never,                 never,                 never,           never,           ending_drained,  ignore },
    [EVENT_FRONT_GONE]    = { ending_orphaned,       ending_orphaned,       ending_orphaned, ending_orphaned, ending_orphaned, ignore },
    [EVENT_ORDER]         = { orders_client,         orders_client,         orders_client,   orders_client,   orders_client,   orders_client },
    [EVENT_FILES_SENT]    = { worlds_staged,         worlds_staged,         ignore,          never,           never,           never },
    [EVENT_RESULTS_HELD]  = { sets_held,             sets_held,             ignore,          never,           never,           never },
    [EVENT_SET_ARRIVED]   = { never,                 sets_arrived,          ignore,          never,           never,           never },
    [EVENT_SET_OVER]      = { never,                 sets_over,             sets_over,       never,           never,           never },
    [EVENT_RESULTS_LEFT]  = { never,                 never,                 ending_unsaved,  never,           never,           never },
    [EVENT_FETCH_DONE]    = { never,                 never,                 ending_clean,    never,           never,           never },
    [EVENT_QUERY_DONE]    = { ending_query,          never,                 ending_query,    never,           ending_query,    ignore },
    [EVENT_TIMEOUT]       = { ending_timeout,        ending_timeout,        ending_timeout,  ending_timeout,  ending_timeout,  ignore },
    [EVENT_TICK]          = { messages_due,          messages_due,          messages_due,    messages_due,    messages_due,    messages_due },
};
/* clang-format on */

event_handler *handler_for(enum event_kind kind, enum job_phase phase)
{
    return handlers[kind][phase];
}
