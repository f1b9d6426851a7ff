/* What every protocol does with a client: reply, log, and give up on it. */
#include <stdlib.h>

#include "pmi/core/internal.h"

void client_send(const struct client *client, struct buffer *bytes)
{
    client->service->hooks.reply(client->handle, contents(bytes));
    buffer_free(bytes);
}

void client_log(const struct client *client, const char *format, ...)
{
    char *text;
    FORMAT_INTO(text, format);
    client->service->hooks.log(NOTE_VERBOSE, client->rank->proc, text);
    free(text);
}

size_t client_fail(struct client *client, const char *reason)
{
    if (!client->error)
        client->error = reason;
    return 0;
}
