/*
 * The agent: one vertex of the tree. Orders come from above, are passed on to the children and obeyed here.
 * Reports go up. On the head, "above" is the coordinator in the same process.
 */
#ifndef AGENT_AGENT_H
#define AGENT_AGENT_H

#include "transport.h"

/* Who this agent is. It does not change once agent_start has returned. */
struct agent {
    const struct job *job;
    uint32_t node;
    const char *host;
    void (*up)(const struct frame *frame);
    void (*on_signal)(int number); /* one that asks for the job's end */
    int parent_fd;                 /* see keeper_start */
    bool idle;                     /* a head that is not among the hosts */
};

/* Takes the process's signals, and starts the keeper. */
void agent_start(const struct agent *self);
void agent_receive(const struct frame *frame);
/* Suspends the subtree, or lets it go on, apart from what was ordered. */
void agent_hold(bool held);
/* Nobody is above any more: ends the subtree, dropping its output. MSG_DONE is still reported. */
void agent_abandon(void);

/* For the agent's parts. Bodies are freed, and may be NULL. */
const struct agent *agent_self(void);
void agent_report(enum message type, uint32_t tag, struct buffer *body);
void agent_row(uint32_t tag, uint32_t proc, struct strings *cells);
void agent_note(enum note level, const char *format, ...) PRINTF(2, 3);
/* This node cannot do its part. */
void agent_fault(enum phase phase, const char *format, ...) PRINTF(2, 3);
/* A report from a child. */
void agent_relay(const struct frame *frame);
/* Something has finished that the end of the agent may have waited for. */
void agent_review(void);

#endif
