/* Sets of CPU numbers. They take the place of cpu_set_t, whose macros reach only 128 CPUs in musl. */
#ifndef BASE_CPUSET_H
#define BASE_CPUSET_H

#include "base/text.h"

enum { MAX_CPUS = 8192 };

/* It is laid out as the kernel's masks are. A zeroed set is empty. */
struct cpuset {
    unsigned long words[MAX_CPUS / (8 * sizeof(long))];
};

/* Numbers from MAX_CPUS on are in no set. */
bool cpuset_has(const struct cpuset *set, uint32_t number);
void cpuset_add(struct cpuset *set, uint32_t number);
void cpuset_add_all(struct cpuset *set, const struct cpuset *more);
/* The first member from `number` on, or MAX_CPUS. */
uint32_t cpuset_next(const struct cpuset *set, uint32_t number);
uint32_t cpuset_count(const struct cpuset *set);

#define FOR_EACH_CPU(number, set)                                                                            \
    for (uint32_t number = cpuset_next((set), 0); (number) < MAX_CPUS;                                       \
         (number) = cpuset_next((set), (number) + 1))

/* Adds a list such as 0-3,8, which may be empty. False if it is malformed or reaches MAX_CPUS. */
bool cpuset_add_list(struct cpuset *set, const char *list);
/* Adds a mask in hexadecimal digits, such as ff00,0000000f. */
bool cpuset_add_mask(struct cpuset *set, const char *mask);
/* The set as such a list; handed over. */
char *cpuset_list(const struct cpuset *set);

/* The CPUs that this process may use; none if the kernel does not say. */
void cpuset_get_own(struct cpuset *set);
uint32_t cpuset_count_own(void);
void cpuset_set_own(const struct cpuset *set);

#endif
