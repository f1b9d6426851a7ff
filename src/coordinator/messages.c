#include "coordinator/messages.h"

#include <stdlib.h>
#include <string.h>

#include "common/hostlist.h"

/* Milliseconds within which links that close for one reason are all seen closed. */
enum { CLOSING_TOGETHER = 100 };

void say(struct machine *machine, const char *format, ...)
{
    char *text;
    FORMAT_INTO(text, format);
    emit(machine, (struct effect){EFFECT_SAY, .text = text});
    free(text);
}

void say_lines(struct machine *machine, struct buffer *text)
{
    for (char *rest = buffer_text(text); rest && *rest;)
        say(machine, "%s", strsep(&rest, "\n"));
    buffer_free(text);
}

void say_grouped(struct machine *machine, uint32_t node, const char *cause, const char *text,
                 uint32_t milliseconds)
{
    size_t i = 0;
    while (i < machine->group_count && !text_equal(machine->groups[i].cause, cause))
        i++;
    if (i == machine->group_count)
        *APPEND(machine->groups, machine->group_count) =
            (struct grouped_message){text_copy(cause), text_copy(text), {0}, ALL_NODES};
    if (machine->groups[i].last_node != node)
        strings_add(&machine->groups[i].hosts, machine->records.hosts[node].name);
    machine->groups[i].last_node = node;
    if (machine->groups_due == NEVER)
        machine->groups_due = machine->now + milliseconds;
}

static void forget_groups(struct machine *machine)
{
    for (size_t i = 0; i < machine->group_count; i++) {
        strings_free(&machine->groups[i].hosts);
        free(machine->groups[i].cause);
        free(machine->groups[i].text);
    }
    machine->group_count = 0;
    machine->groups_due = NEVER;
}

void messages_say_groups(struct machine *machine)
{
    for (size_t i = 0; i < machine->group_count; i++) {
        struct buffer hosts = {0};
        hostlist_fold(&machine->groups[i].hosts, &hosts);
        say(machine, "%s: %s", buffer_text(&hosts), machine->groups[i].text);
        buffer_free(&hosts);
    }
    forget_groups(machine);
}

static void forget_losses(struct machine *machine)
{
    free((char *)machine->untold.loss.words);
    free(machine->untold.nodes);
    free(machine->untold.behind);
    machine->untold = (struct lost_nodes){0};
    machine->untold_due = NEVER;
}

void messages_say_losses(struct machine *machine)
{
    if (!machine->untold.count)
        return;
    char *text = explain_loss(&machine->records, &machine->untold);
    say(machine, "%s", text);
    free(text);
    forget_losses(machine);
}

void say_lost(struct machine *machine, const struct lost_nodes *lost)
{
    struct lost_nodes *untold = &machine->untold;
    if (untold->count &&
        (untold->loss.cause != lost->loss.cause || !text_equal(untold->loss.words, lost->loss.words)))
        messages_say_losses(machine);
    if (!untold->count) {
        const struct job *job = &machine->attempt->job;
        /* A switch or a fuse takes many nodes at once, and they are found silent within two heartbeats. */
        uint32_t wait = CLOSING_TOGETHER + (lost->loss.cause == LOSS_SILENT ? 2 * job_beat(job) : 0);
        untold->loss = lost->loss;
        untold->loss.words = text_copy(lost->loss.words);
        /* Under `continue` the other ranks will soon complain, and the cause should come first. */
        machine->untold_due = machine->now + (job->settings.on_failure == FAILURE_CONTINUE ? 0 : wait);
    }
    *APPEND(untold->nodes, untold->count) = lost->nodes[0];
    for (size_t i = 0; i < lost->behind_count; i++)
        *APPEND(untold->behind, untold->behind_count) = lost->behind[i];
}

/* This waits for a tick, so that a message that is due at once still covers all the events at hand. */
void messages_due(struct machine *machine, const struct event *event)
{
    (void)event;
    if (machine->groups_due <= machine->now)
        messages_say_groups(machine);
    if (machine->untold_due <= machine->now)
        messages_say_losses(machine);
}

void messages_free(struct machine *machine)
{
    forget_groups(machine);
    free(machine->groups);
    forget_losses(machine);
}
