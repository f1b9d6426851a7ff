/* The file of --events. The coordinator writes it, and the front ends it if the coordinator has died. */
#ifndef COMMON_EVENT_FILE_H
#define COMMON_EVENT_FILE_H

#include "base/buffer.h"

/* Opens the file, emptied. -1 after a message. */
int event_file_create(const char *path);
/* Takes that descriptor, or -1 for no log, in the process that will write. The job's id is borrowed. */
void event_file_open(int fd, const char *job);
/* Starts a line with the members that every event has. Returns it for more, or NULL if there is no log. */
struct buffer *event_file_begin(const char *name);
void event_file_finish(void);
void event_file_write_end(int status);
/* Whether the reader has taken every line. */
bool event_file_written(void);

#endif
