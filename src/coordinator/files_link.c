#include "coordinator/files_link.h"

#include "agent/agent.h"
#include "coordinator/driver.h"
#include "coordinator/front_link.h"
#include "coordinator/progress.h"

static void piece_written(void *context, struct answers *answers)
{
    (void)context;
    for (size_t i = 0; i < answers->count; i++)
        files_wanted(answers->items[i].node, answers->items[i].proc);
    files_piece_written();
}

static void send_piece(uint32_t node, struct reader piece)
{
    if (!machine_ending(driver_machine()))
        driver_handle(&(struct event){EVENT_ORDER, node, .order = MSG_STAGE, .body = piece,
                                      .callback = {piece_written, NULL}});
}

static void sent(const char *error)
{
    driver_handle(&(struct event){EVENT_FILES_SENT, .text = error});
}

/* It is no order of the machine's: it asks for no acknowledgement, and may come in any phase. */
static void share_reply(uint32_t node, struct reader body)
{
    agent_receive(&(struct frame){MSG_SHARE_REPLY, node, 0, body});
}

static void share_failed(const char *text)
{
    driver_handle(&(struct event){EVENT_END, .signal = SIGTERM, .status = STATUS_LOST, .text = text});
}

static void reply(uint32_t node, struct reader body)
{
    driver_handle(&(struct event){EVENT_ORDER, node, .order = MSG_FETCH_REPLY, .body = body});
}

static bool is_linked(uint32_t node)
{
    if (node >= driver_records()->node_count)
        return false;
    const struct node_record *record = &driver_records()->nodes[node];
    return record->state == NODE_UP || record->still_linked;
}

static void held(void)
{
    driver_handle(&(struct event){.kind = EVENT_RESULTS_HELD});
}

static void set_arrived(void)
{
    driver_handle(&(struct event){.kind = EVENT_SET_ARRIVED});
}

static void set_over(const struct files_set *set)
{
    driver_handle(&(struct event){EVENT_SET_OVER, .set = *set});
}

static void results_left(uint32_t node, const char *text)
{
    driver_handle(&(struct event){EVENT_RESULTS_LEFT, node, .text = text});
}

static void fetched(void)
{
    driver_handle(&(struct event){.kind = EVENT_FETCH_DONE});
}

static void say(const char *text)
{
    front_link_send_text(MSG_FRONT_SAY, text);
}

void files_link_open(void)
{
    static const struct files_hooks hooks = {send_piece,     sent,        reply,        is_linked, held,
                                             set_arrived,    set_over,    results_left, fetched,   say,
                                             progress_start, share_reply, share_failed};
    files_start(driver_records()->attempt, driver_records()->hosts, &hooks);
}

void files_link_recover(void)
{
    const struct records *records = driver_records();
    for (uint32_t node = 0; node < records->node_count; node++)
        if (records->nodes[node].host != NO_HOST)
            files_recover(node);
    driver_handle(&(struct event){.kind = EVENT_QUERY_DONE});
}
