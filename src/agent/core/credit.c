#include "agent/core/credit.h"

static int64_t credit;

int64_t credit_available(void)
{
    return credit;
}

void credit_add(int64_t bytes)
{
    credit += bytes;
}

void credit_spend(size_t bytes)
{
    credit -= (int64_t)bytes;
}
