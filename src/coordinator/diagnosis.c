#include "coordinator/diagnosis.h"

#include <stdlib.h>
#include <string.h>

#include "agent/agent.h"
#include "agent/queries/diagnosis.h"
#include "common/fingerprint.h"
#include "common/hostlist.h"
#include "common/rows.h"
#include "coordinator/check_network.h"
#include "coordinator/driver.h"
#include "coordinator/front_link.h"

/* Milliseconds. Linux gives up a call that gets no answer after two minutes, so NEXT_LOOK cannot miss one. */
enum { SILENCE = 20 * 1000, NEXT_LOOK = 60 * 1000, EARLY = 60 * 1000, REACH_TIMEOUT = 1000 };

static struct {
    uint64_t began, last_output;
    /* The job runs; it is ending; or it has failed, and the nodes stay for the checks. */
    enum { WATCHING, LETTING_GO, EXAMINING } phase;
    bool busy, told, network_checked;
    struct timer silence;
} diagnosis;

/* An order through the machine would be deferred, and DIAGNOSIS_STAY must reach the nodes ahead of MSG_END.
 */
static void order_step(enum diagnosis_step step)
{
    agent_receive(&(struct frame){MSG_DIAGNOSE, ALL_NODES, 0, reader_of(&(char){(char)step}, 1)});
}

static void finish(void)
{
    diagnosis.busy = false;
    order_step(DIAGNOSIS_OVER);
}

static void tell(const char *hosts, const char *problem)
{
    char *text = text_format("%s: warning: %s", hosts, problem);
    if (!diagnosis.told)
        front_link_send_text(MSG_FRONT_SAY, text);
    diagnosis.told = true;
    free(text);
}

static void note_network(uint32_t node, const char *problem)
{
    /* A node that has gone meanwhile cannot be reached either, and has had its own message. */
    if (!driver_records()->losses && diagnosis.phase != LETTING_GO)
        tell(driver_records()->hosts[node].name, problem);
}

/* Frees both. With no host, nothing is said. */
static void tell_of_all(struct strings *hosts, char *problem)
{
    struct buffer names = {0};
    hostlist_fold(hosts, &names);
    if (hosts->count)
        tell(buffer_text(&names), problem);
    buffer_free(&names);
    strings_free(hosts);
    free(problem);
}

static void compare_libraries(const struct answers *answers)
{
    const struct records *records = driver_records();
    const struct answer *model = NULL;
    struct strings others = {0};
    for (const struct answer *answer = answers->items; answer < answers->items + answers->count; answer++) {
        const char *fingerprint = cell(&answer->cells, SEEN_FINGERPRINT);
        model = model || !*fingerprint ? model : answer;
        if (model && fingerprints_differ(fingerprint, cell(&model->cells, SEEN_FINGERPRINT)))
            strings_add(&others, records->hosts[answer->node].name);
    }
    if (model)
        tell_of_all(&others,
                    text_format("the MPI library is not the same as %s on %s; --share or --ship gives all "
                                "nodes this host's",
                                cell(&model->cells, SEEN_LIBRARY), records->hosts[model->node].name));
}

static void compare_locks(const struct answers *answers, const struct answer *maker)
{
    const struct records *records = driver_records();
    char *line = text_format("\n%s\n", cell(&maker->cells, SEEN_NEW_LOCK));
    struct strings others = {0};
    for (const struct answer *answer = answers->items; answer < answers->items + answers->count; answer++) {
        const char *locks = cell(&answer->cells, SEEN_LOCKS);
        if (*locks && !strstr(locks, line))
            strings_add(&others, records->hosts[answer->node].name);
    }
    tell_of_all(&others, text_format("the working directory is not shared with %s, as MPI-IO needs; use "
                                     "--share, and not --ship or --stage",
                                     records->hosts[maker->node].name));
    free(line);
}

static const struct answer *first_to_say(const struct answers *answers, enum diagnosis_cell what)
{
    for (size_t i = 0; i < answers->count; i++)
        if (*cell(&answers->items[i].cells, what))
            return &answers->items[i];
    return NULL;
}

/* A job that runs may use another fabric or none, so there only a call that hangs is a reason to look at TCP.
 */
static void looked(void *context, struct answers *answers)
{
    (void)context;
    const struct plan *plan = driver_records()->plan;
    const struct answer *maker = first_to_say(answers, SEEN_NEW_LOCK);
    if (plan->app_count == 1)
        compare_libraries(answers);
    if (plan->app_count == 1 && maker)
        compare_locks(answers, maker);
    bool needs_network = plan->settings.torch || first_to_say(answers, SEEN_MPI_BEGUN);
    bool suspect = diagnosis.phase == EXAMINING || first_to_say(answers, SEEN_CONNECTING);
    if (diagnosis.told || diagnosis.network_checked || !needs_network || !suspect) {
        finish();
        return;
    }
    diagnosis.network_checked = true;
    check_network(&(struct network_check){REACH_TIMEOUT, .note = note_network, .done = finish});
}

static bool is_worthwhile(void)
{
    const struct records *records = driver_records();
    return !diagnosis.told && records->world_count && !records->joining && !records->losses &&
           !records->plan->settings.quiet && records_busy_nodes(records) > 1;
}

static void begin(void)
{
    struct buffer body = {0};
    diagnosis.busy = true;
    put_u8(&body, DIAGNOSIS_LOOK);
    put_app(&body, driver_records()->plan->apps);
    driver_order(MSG_DIAGNOSE, ALL_NODES, &body, looked, NULL);
}

static void review_silence(void *context)
{
    uint64_t silence = loop_now() - diagnosis.last_output;
    bool is_due = silence >= SILENCE && machine_running(driver_machine());
    if (is_due && !diagnosis.busy && !diagnosis.network_checked && is_worthwhile())
        begin();
    timer_start(&diagnosis.silence,
                is_due              ? NEXT_LOOK
                : silence < SILENCE ? SILENCE - silence
                                    : SILENCE,
                review_silence, context);
}

void diagnosis_start(void)
{
    diagnosis.began = diagnosis.last_output = loop_now();
    timer_start(&diagnosis.silence, SILENCE, review_silence, NULL);
}

void diagnosis_note_output(void)
{
    diagnosis.last_output = loop_now();
}

void diagnosis_before_end(void)
{
    /* A second order to end comes from a user who will not wait. */
    if (diagnosis.phase == EXAMINING)
        order_step(DIAGNOSIS_OVER);
    bool is_early = loop_now() - diagnosis.began < EARLY;
    bool failed =
        machine_has_hung(driver_machine()) || (is_early && machine_has_failed_rank(driver_machine()));
    diagnosis.phase = diagnosis.phase == WATCHING && failed && is_worthwhile() ? EXAMINING : LETTING_GO;
    timer_stop(&diagnosis.silence);
    if (diagnosis.phase != EXAMINING)
        return;
    order_step(DIAGNOSIS_STAY);
    if (!diagnosis.busy)
        begin();
}
