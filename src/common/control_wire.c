#include "common/control_wire.h"

#include "base/signals.h"

static const char *const verbs[VERB_COUNT] = {"describe", "ps",     "stacks", "signal",
                                              "suspend",  "resume", "kill",   "fetch"};

const char *verb_name(enum verb verb)
{
    return verbs[verb];
}

void put_request(struct buffer *body, struct control_request request)
{
    struct strings words = {0};
    strings_add(&words, verbs[request.verb]);
    if (request.verb == VERB_SIGNAL)
        strings_add(&words, signal_name(request.signal));
    put_strings(body, &words);
    strings_free(&words);
}

bool get_request(struct reader body, struct control_request *request)
{
    uint32_t count = get_u32(&body);
    const char *verb = get_string(&body);
    *request = (struct control_request){VERB_DESCRIBE, count > 1 ? signal_number(get_string(&body)) : 0};
    while (request->verb < VERB_COUNT && !text_equal(verb, verbs[request->verb]))
        request->verb++;
    return !body.bad && request->verb < VERB_COUNT && (request->verb != VERB_SIGNAL || request->signal);
}
