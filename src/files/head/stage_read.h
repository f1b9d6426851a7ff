/* Runs in a helper: reads the files of --stage and --ship, and writes them to a socket as frames. */
#ifndef FILES_HEAD_STAGE_READ_H
#define FILES_HEAD_STAGE_READ_H

/*
 * For struct helper_task; the context is the job's settings. The helper sends:
 *   MSG_STAGE   one piece; tag: the KiB that are done with it; node: the KiB that there are to do
 *   MSG_ACK     asks for the nodes' answers to all pieces so far
 *   MSG_HELPER  the last frame; a string: what went wrong, or ""
 * It gets a MSG_ROW for each node and offer that is wanted, with the offer's number as its tag, and then
 * MSG_ACK.
 */
void stage_read_main(int fd, void *settings);

#endif
