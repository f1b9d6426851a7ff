/* Runs in a helper: reads the files of --stage, and writes them to a socket as frames. */
#ifndef COORDINATOR_STAGE_READ_H
#define COORDINATOR_STAGE_READ_H

/*
 * For struct helper_task. Each MSG_STAGE is one piece, with the bytes of file data in it as its tag. The last
 * frame is MSG_HELPER with a string: what went wrong, or "".
 */
void stage_read_main(int fd, void *context);

#endif
