#include "coordinator/messages.h"

#include <stdlib.h>

#include "common/hostlist.h"
#include "coordinator/stage_send.h"

enum { FIRST_PROGRESS = 1000, NEXT_PROGRESS = 200, PIECE = 64 << 10 };

struct bulletin {
    char *cause, *text;
    struct strings hosts;
    uint32_t last_node;
};

static struct {
    struct link *front;
    const struct records *records;
    struct bulletin *bulletins;
    size_t count;
    struct timer gather, progress;
} voice;

void voice_start(struct link *front, const struct records *records)
{
    voice.front = front;
    voice.records = records;
}

static void send_text(enum message type, const char *text)
{
    struct buffer body = {0};
    put_string(&body, text);
    link_post(voice.front, type, 0, 0, &body);
}

void say(const char *format, ...)
{
    char *text;
    FORMAT_INTO(text, format);
    send_text(MSG_FRONT_SAY, text);
    free(text);
}

void voice_flush(void)
{
    timer_stop(&voice.gather);
    for (struct bulletin *bulletin = voice.bulletins; voice.count; voice.count--, bulletin++) {
        struct buffer hosts = {0};
        hostlist_fold(&bulletin->hosts, &hosts);
        say("%s: %s", buffer_text(&hosts), bulletin->text);
        buffer_free(&hosts);
        strings_free(&bulletin->hosts);
        free(bulletin->cause);
        free(bulletin->text);
    }
}

static void gathered(void *context)
{
    (void)context;
    voice_flush();
}

void say_together(uint32_t node, const char *cause, const char *text, uint32_t milliseconds)
{
    size_t i = 0;
    while (i < voice.count && !text_equal(voice.bulletins[i].cause, cause))
        i++;
    if (i == voice.count)
        *APPEND(voice.bulletins, voice.count) =
            (struct bulletin){text_copy(cause), text_copy(text), {0}, ALL_NODES};
    if (voice.bulletins[i].last_node != node)
        strings_add(&voice.bulletins[i].hosts, voice.records->hosts[node].name);
    voice.bulletins[i].last_node = node;
    if (!timer_running(&voice.gather))
        timer_start(&voice.gather, milliseconds, gathered, NULL);
}

void voice_answer(const struct column *columns, struct rows *rows)
{
    struct buffer text = {0};
    put_rows(&text, columns, rows, voice.records->plan->json);
    rows_free(rows);
    for (struct reader rest = reader_of(text.data, text.size); rest.size;)
        link_send(voice.front,
                  &(struct frame){MSG_FRONT_PRINT, 0, 0, get_raw(&rest, LESSER(rest.size, PIECE))});
    buffer_free(&text);
}

static void update_progress(void *context)
{
    const struct records *records = voice.records;
    struct buffer line = {0};
    struct strings late = {0};
    for (uint32_t node = 0; node < records->node_count; node++)
        if (records->nodes[node].state == NODE_JOINING)
            strings_add(&late, records->hosts[node].name);
    if (late.count) {
        uint32_t all = records_busy_nodes(records), up = all - records->node_count;
        for (uint32_t node = 0; node < records->node_count; node++)
            up += records->nodes[node].state == NODE_UP;
        put_format(&line, "starting: %u/%u nodes, waiting for ", up, all);
        hostlist_fold(&late, &line);
    } else {
        stage_send_put_progress(&line);
    }
    send_text(MSG_FRONT_PROGRESS, buffer_text(&line));
    if (line.size)
        timer_start(&voice.progress, NEXT_PROGRESS, update_progress, context);
    strings_free(&late);
    buffer_free(&line);
}

void voice_show_progress(void)
{
    timer_start(&voice.progress, FIRST_PROGRESS, update_progress, NULL);
}

void voice_introduce(const struct world *world)
{
    if (!output_needs_ranks(&voice.records->plan->output))
        return;
    uint32_t *numbers = number_nodes(world->nodes, world->size);
    for (uint32_t rank = 0; rank < world->size; rank++) {
        uint32_t node = world->nodes[rank];
        struct buffer body = {0};
        put_u32(&body, world->index);
        put_u32(&body, rank);
        put_u32(&body, world->size);
        put_u32(&body, numbers[rank]);
        put_string(&body, voice.records->hosts[node].name);
        link_post(voice.front, MSG_FRONT_RANK, 0, world->first + rank, &body);
    }
    free(numbers);
}
