/* Who this agent is, and how its parts report to the parent. */
#ifndef AGENT_CORE_SELF_H
#define AGENT_CORE_SELF_H

#include "transport.h"

/* Set once, by agent_start. */
struct agent {
    const struct job *job;
    uint32_t node;
    const char *host;
    void (*up)(const struct frame *frame); /* sends to the parent */
    void (*on_signal)(int number);         /* for HUP, INT, QUIT and TERM */
    int parent_fd;                         /* see keeper_start */
    bool idle;                             /* a head that is not among the hosts */
    const struct host *listed;             /* its entry among the hosts */
};

/* `check_done` runs from the loop after each agent_review. */
void agent_self_set(const struct agent *agent, void (*check_done)(void *));
const struct agent *agent_self(void);

/* These report upwards. Bodies and cells are freed; a body may be NULL. */
void agent_report(enum message type, uint32_t tag, struct buffer *body);
void agent_row(uint32_t tag, uint32_t proc, struct strings *cells);
void agent_note(enum note level, const char *format, ...) PRINTF(2, 3);
/* Reports LOSS_FAULT: this node cannot do its part of the job. */
void agent_fault(enum phase phase, const char *format, ...) PRINTF(2, 3);

/*
 * From now on SIGSTOP holds this process for a heartbeat at most. For when the keeper, which would end a
 * stopped agent, may be gone.
 */
void agent_stay_awake(void);

/* Something has finished that the end of the agent may have waited for. */
void agent_review(void);

#endif
