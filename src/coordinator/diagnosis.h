/*
 * Runs the checks that could explain a job of several nodes that fails early, stalls or stays silent, and
 * adds one line if they find something. It is a client of the machine, and changes nothing in the job.
 */
#ifndef COORDINATOR_DIAGNOSIS_H
#define COORDINATOR_DIAGNOSIS_H

void diagnosis_start(void);
void diagnosis_note_output(void);
/* Call it just before the agents get MSG_END. The ranks end as ever, and the agents stay for the checks. */
void diagnosis_before_end(void);

#endif
