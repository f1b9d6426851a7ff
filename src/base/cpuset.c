#include "base/cpuset.h"

#include <ctype.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>

#include "base/range.h"

enum { WORD_BITS = 8 * sizeof(long) };

bool cpuset_has(const struct cpuset *set, uint32_t number)
{
    return number < MAX_CPUS && set->words[number / WORD_BITS] >> number % WORD_BITS & 1;
}

void cpuset_add(struct cpuset *set, uint32_t number)
{
    if (number < MAX_CPUS)
        set->words[number / WORD_BITS] |= 1UL << number % WORD_BITS;
}

void cpuset_add_all(struct cpuset *set, const struct cpuset *more)
{
    for (size_t i = 0; i < COUNT(set->words); i++)
        set->words[i] |= more->words[i];
}

uint32_t cpuset_next(const struct cpuset *set, uint32_t number)
{
    while (number < MAX_CPUS && !cpuset_has(set, number))
        number += set->words[number / WORD_BITS] ? 1 : WORD_BITS - number % WORD_BITS;
    return number;
}

uint32_t cpuset_count(const struct cpuset *set)
{
    uint32_t count = 0;
    FOR_EACH_CPU (number, set)
        count++;
    return count;
}

bool cpuset_add_list(struct cpuset *set, const char *list)
{
    for (char *at = (char *)list; *at; at += *at == ',' && at[1]) {
        if (!isdigit((unsigned char)*at))
            return false;
        unsigned long first = strtoul(at, &at, 10), last = first;
        if (*at == '-' && isdigit((unsigned char)at[1]))
            last = strtoul(at + 1, &at, 10);
        if (last < first || last >= MAX_CPUS)
            return false;
        while (first <= last)
            cpuset_add(set, (uint32_t)first++);
    }
    return true;
}

bool cpuset_add_mask(struct cpuset *set, const char *mask)
{
    uint32_t number = 0;
    for (size_t at = strlen(mask); at-- > 0;) {
        if (mask[at] == ',')
            continue;
        if (!isxdigit((unsigned char)mask[at]))
            return false;
        unsigned long digit = strtoul((char[]){mask[at], '\0'}, NULL, 16);
        for (int bit = 0; bit < 4; bit++, number++)
            if (digit >> bit & 1)
                cpuset_add(set, number);
    }
    return true;
}

char *cpuset_list(const struct cpuset *set)
{
    struct buffer list = {0};
    uint32_t *numbers = NULL;
    size_t count = 0;
    FOR_EACH_CPU (number, set)
        *APPEND(numbers, count) = number;
    put_runs(&list, numbers, count, SIZE_MAX);
    free(numbers);
    return buffer_take(&list);
}

void cpuset_get_own(struct cpuset *set)
{
    *set = (struct cpuset){0};
    sched_getaffinity(0, sizeof *set, (cpu_set_t *)set);
}

uint32_t cpuset_count_own(void)
{
    struct cpuset own;
    cpuset_get_own(&own);
    return cpuset_count(&own);
}

void cpuset_set_own(const struct cpuset *set)
{
    sched_setaffinity(0, sizeof *set, (const cpu_set_t *)set);
}
