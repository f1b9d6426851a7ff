#include "agent/core/credit.h"

#include "agent/core/self.h"

enum { LEAST_LIMIT = 32 << 10, MEMORY = 500 };

static struct {
    int64_t balance;
    int64_t repaid; /* lately: it fades within about MEMORY milliseconds */
    uint64_t repaid_at;
} credit;

void credit_start(void)
{
    credit.balance = agent_self()->job->window;
}

int64_t credit_limit(void)
{
    const struct agent *self = agent_self();
    int64_t window = self->job->window;
    return self->node == HEAD ? window : LESSER(LEAST_LIMIT + credit.repaid, window);
}

int64_t credit_available(void)
{
    return credit.balance - (agent_self()->job->window - credit_limit());
}

void credit_add(int64_t bytes)
{
    int64_t passed = (int64_t)(loop_now() - credit.repaid_at), window = agent_self()->job->window;
    credit.balance += bytes;
    credit.repaid = LESSER(credit.repaid * MEMORY / (MEMORY + passed) + bytes, window);
    credit.repaid_at = loop_now();
}

void credit_spend(size_t bytes)
{
    credit.balance -= (int64_t)bytes;
}
