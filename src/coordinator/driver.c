#include "coordinator/driver.h"

#include "base/loop.h"

static struct machine *machine;

static void tick(void *context)
{
    (void)context;
    driver_handle(&(struct event){.kind = EVENT_TICK});
}

static void follow_deadline(void)
{
    static struct timer timer;
    uint64_t deadline = machine_deadline(machine);
    if (deadline == NEVER)
        timer_stop(&timer);
    else if (!timer_running(&timer) || timer.due != deadline)
        timer_start(&timer, deadline - LESSER(deadline, loop_now()), tick, NULL);
}

void driver_start(struct machine *created)
{
    machine = created;
    machine_start(machine, loop_now());
    follow_deadline();
}

const struct machine *driver_machine(void)
{
    return machine;
}

const struct records *driver_records(void)
{
    return machine_records(machine);
}

void driver_handle(const struct event *event)
{
    machine_handle(machine, event, loop_now());
    follow_deadline();
}

void driver_order(enum message type, uint32_t node, struct buffer *body,
                  void (*done)(void *, struct answers *), void *context)
{
    driver_handle(&(struct event){EVENT_ORDER, .order = type, .node = node,
                                  .body = reader_of(body->data, body->size), .callback = {done, context}});
    buffer_free(body);
}
