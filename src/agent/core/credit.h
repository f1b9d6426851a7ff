/*
 * How many more bytes of output this agent may send to its parent. Its own ranks and its children share the
 * one counter, which goes below zero because children's output is passed on at once.
 *
 * Whatever follows output waits until that has crossed the link. So below the head, a node uses only as much
 * of its window as the parent has lately repaid in half a second.
 */
#ifndef AGENT_CORE_CREDIT_H
#define AGENT_CORE_CREDIT_H

#include <stddef.h>
#include <stdint.h>

/* A parent returns credit once more than this is owed. No limit is so small, so that cannot deadlock. */
enum { CREDIT_STEP = 8 << 10 };

/* Gives this agent its window. */
void credit_start(void);
int64_t credit_available(void);
void credit_add(int64_t bytes);
void credit_spend(size_t bytes);
/* How many bytes may be under way at present. */
int64_t credit_limit(void);

#endif
