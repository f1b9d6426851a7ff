/* What the head must know of a node before the first world starts. Each question is answered with one row. */
#ifndef AGENT_QUERIES_SURVEY_H
#define AGENT_QUERIES_SURVEY_H

#include "transport.h"

/* The first byte of MSG_SURVEY. */
enum survey_question {
    SURVEY_HARDWARE, /* for placement. The row: the two numbers of struct hardware */
    SURVEY_CPU_TYPE, /* for --ship. The row: what uname -m prints */
    /*
     * For --torch; u8: whether no other node has ranks. The row: this node's address, and a free port or
     * "".
     */
    SURVEY_PORT,
};

void survey_answer(struct frame *frame);
/* Borrowed. */
const char *survey_cpu_type(void);

#endif
