#include "front/early_control.h"

#include <sys/socket.h>
#include <unistd.h>

#include "base/signals.h"
#include "common/control_wire.h"
#include "common/job_sockets.h"
#include "transport.h"

/* A request is a few bytes, which the caller sends in one piece. */
enum { LONGEST_REQUEST = 256 };

static void reply(int fd, enum control_reply kind, struct strings *cells)
{
    struct buffer body = {0}, frame = {0};
    put_strings(&body, cells);
    put_frame(&frame, &(struct frame){MSG_CONTROL, 0, kind, reader_of(body.data, body.size)});
    send(fd, frame.data, frame.size, MSG_NOSIGNAL);
    buffer_free(&frame);
    buffer_free(&body);
    strings_free(cells);
}

static int answer(int fd, struct control_request request, struct strings *about)
{
    struct strings error = {0};
    int number = request.verb == VERB_KILL || request.signal == SIGKILL ? SIGTERM : request.signal;
    bool ends = signal_asks_to_end(number);
    if (request.verb == VERB_DESCRIBE)
        reply(fd, CONTROL_ROW, about);
    else if (request.verb >= VERB_SIGNAL && !ends)
        strings_add(&error, "it has not started yet, and can only be ended");
    reply(fd, CONTROL_END, &error);
    return ends ? number : 0;
}

int early_control_serve(int fd, struct strings *about)
{
    struct buffer bytes = {0};
    struct frame frame;
    struct control_request request;
    bool bad;
    ssize_t got = job_sockets_admits(fd)
                      ? recv(fd, buffer_room(&bytes, LONGEST_REQUEST), LONGEST_REQUEST, MSG_DONTWAIT)
                      : 0;
    bytes.size = (size_t)GREATER(got, 0);
    bool asked =
        frame_take(&bytes, &frame, &bad) && frame.type == MSG_CONTROL && get_request(frame.body, &request);
    int number = asked ? answer(fd, request, about) : 0;
    buffer_free(&bytes);
    strings_free(about);
    close(fd);
    return number;
}
