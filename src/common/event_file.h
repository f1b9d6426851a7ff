/*
 * The lines of --events. They go over a socket to the log's writer, which lasts as long as the job. Each
 * attempt's coordinator sends them in turn, and the front sends what is left after the last.
 */
#ifndef COMMON_EVENT_FILE_H
#define COMMON_EVENT_FILE_H

#include "base/buffer.h"

/* Takes the socket, or -1 for no log, and the bytes that the last sender left. The job's id is borrowed. */
void event_file_open(int fd, const char *job, struct buffer *unsent);
/* Starts a line with the members that every event has. Returns it for more, or NULL if there is no log. */
struct buffer *event_file_begin(const char *name);
void event_file_finish(void);
/* For the front, when the coordinator has died, perhaps in the middle of a line. */
void event_file_write_end(int status);

/* Hands over what the socket has not taken, for the next sender. */
struct buffer event_file_take_unsent(void);
/* No more lines follow: the writer sees end of file once the socket has taken them all. */
void event_file_close(void);
/* After that: whether the writer has exited. */
bool event_file_closed(void);

#endif
