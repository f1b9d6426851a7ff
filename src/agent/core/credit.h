/*
 * How many more bytes of output this agent may send to its parent. Its own ranks and its children share the
 * one counter, which goes below zero because children's output is passed on at once.
 */
#ifndef AGENT_CORE_CREDIT_H
#define AGENT_CORE_CREDIT_H

#include <stddef.h>
#include <stdint.h>

int64_t credit_available(void);
void credit_add(int64_t bytes);
void credit_spend(size_t bytes);

#endif
