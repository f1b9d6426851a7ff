#include "coordinator/check.h"

#include <stdlib.h>

#include "agent/queries/check.h"
#include "coordinator/check_libraries.h"
#include "coordinator/check_network.h"
#include "coordinator/driver.h"
#include "coordinator/front_link.h"

enum { REACH_TIMEOUT = 3000 };

enum {
    HOST,
    OK,
    LOGIN,
    AGENT,
    CPU,
    CORES,
    CLOCK,
    TCP,
    PEERS,
    PROGRAM,
    SOCKETS,
    MEMORY,
    GPUS,
    PROBLEM,
    FIELD_COUNT
};

static const struct column check_columns[] = {
    [HOST] = {"host", "HOST", CELL_TEXT},
    [OK] = {"ok", "OK", CELL_YES_NO},
    [LOGIN] = {"login_seconds", "LOGIN", CELL_NUMBER},
    [AGENT] = {"version", "AGENT", CELL_TEXT},
    [CPU] = {"cpu", "CPU", CELL_TEXT},
    [CORES] = {"cores", "CORES", CELL_NUMBER},
    [CLOCK] = {"clock_offset_seconds", "CLOCK", CELL_NUMBER},
    [TCP] = {"tcp", "TCP", CELL_YES_NO},
    [PEERS] = {"reaches_peers", "PEERS", CELL_YES_NO},
    [PROGRAM] = {"program", "PROGRAM", CELL_TEXT},
    [SOCKETS] = {"sockets", "SOCKETS", CELL_NUMBER},
    [MEMORY] = {"memory_bytes", "MEMORY", CELL_BYTES},
    [GPUS] = {"gpus", "GPUS", CELL_NUMBER},
    [PROBLEM] = {"problem", "PROBLEM", CELL_TEXT},
    [FIELD_COUNT] = {0},
};

struct finding {
    char *fields[FIELD_COUNT];
};

static struct {
    struct finding *findings; /* by node */
    uint32_t app;
    uint64_t asked_at, asked_at_wall; /* by the loop's clock, and by the wall clock */
} check;

static struct finding *finding_of(uint32_t node)
{
    if (!check.findings)
        check.findings = mem_new(driver_records()->node_count, sizeof *check.findings);
    return &check.findings[node];
}

static void set(uint32_t node, int field, char *text)
{
    free(finding_of(node)->fields[field]);
    check.findings[node].fields[field] = text;
}

void check_note_failure(uint32_t node, const char *problem)
{
    const char *before = finding_of(node)->fields[PROBLEM];
    set(node, PROBLEM, text_format("%s%s%s", before ? before : "", before ? "; " : "", problem));
}

static void show_findings(void)
{
    const struct records *records = driver_records();
    struct rows rows = {0};
    int status = 0;
    for (uint32_t host = 0; host < records->plan->host_count; host++) {
        uint32_t node = records->node_of_host[host];
        char **fields = finding_of(node)->fields;
        set(node, HOST, text_copy(records->hosts[node].name));
        set(node, OK, text_copy(fields[PROBLEM] ? "no" : "yes"));
        status |= fields[PROBLEM] != NULL;
        struct strings *row = APPEND(rows.items, rows.count);
        for (int i = 0; i < FIELD_COUNT; i++)
            strings_add(row, fields[i] ? fields[i] : "");
    }
    front_link_print(check_columns, &rows);
    driver_handle(&(struct event){EVENT_QUERY_DONE, .status = status});
}

static void ask_for_program(void);

/* Each node's copy is compared with the first that was found, which is the head's if it has one. */
static void compare_programs(void *context, struct answers *answers)
{
    (void)context;
    const struct answer *model = NULL;
    for (size_t i = 0; i < answers->count; i++) {
        const struct answer *answer = &answers->items[i];
        const char *problem = cell(&answer->cells, 0);
        model = model || *problem ? model : answer;
        bool same = !*problem && text_equal(cell(&answer->cells, 1), cell(&model->cells, 1));
        char *text = *problem ? text_copy(problem)
                              : text_format("%s is not the same file as on %s",
                                            driver_records()->plan->apps[check.app].argv.items[0],
                                            driver_records()->hosts[model->node].name);
        if (!same)
            check_note_failure(answer->node, text);
        const char *verdict =
            same       ? check_libraries_compare(driver_records(), answer, model, check_note_failure)
            : *problem ? "missing"
                       : "differs";
        if (!text_equal(verdict, "same") || !check.app)
            set(answer->node, PROGRAM, text_copy(verdict));
        free(text);
    }
    check.app++;
    ask_for_program();
}

static void ask_for_program(void)
{
    const struct plan *plan = driver_records()->plan;
    if (check.app == plan->app_count || plan->stage.count || plan->settings.ship ||
        driver_records()->attempt->job.exports.count) {
        show_findings();
        return;
    }
    struct buffer body = {0};
    put_u8(&body, CHECK_PROGRAM);
    put_app(&body, &plan->apps[check.app]);
    driver_order(MSG_CHECK, ALL_NODES, &body, compare_programs, NULL);
}

static void note_sharing(void *context, struct answers *answers)
{
    (void)context;
    for (const struct answer *answer = answers->items; answer < answers->items + answers->count; answer++)
        if (*cell(&answer->cells, 0))
            check_note_failure(answer->node, cell(&answer->cells, 0));
    ask_for_program();
}

static void ask_about_files(void)
{
    struct buffer body = {0};
    put_u8(&body, CHECK_SHARE);
    if (driver_records()->attempt->job.exports.count)
        driver_order(MSG_CHECK, ALL_NODES, &body, note_sharing, NULL);
    else
        ask_for_program();
    buffer_free(&body);
}

static void note_description(const struct answer *answer)
{
    const struct node_record *node = &driver_records()->nodes[answer->node];
    const struct strings *says = &answer->cells;
    /* Its clock was read about halfway between the question and the answer. */
    double ours = (double)check.asked_at_wall + (double)(answer->heard_at - check.asked_at) / 2;
    set(answer->node, AGENT, text_copy(cell(says, SAYS_VERSION)));
    set(answer->node, CPU, text_copy(cell(says, SAYS_CPU)));
    set(answer->node, CORES, text_copy(cell(says, SAYS_CORES)));
    for (int field = SOCKETS; field <= GPUS; field++)
        set(answer->node, field, text_copy(cell(says, SAYS_SOCKETS + field - SOCKETS)));
    double theirs = (double)strtoull(cell(says, SAYS_CLOCK), NULL, 10);
    set(answer->node, CLOCK, text_format("%.3f", answer->node == HEAD ? 0 : (theirs - ours) / 1000));
    if (*cell(says, SAYS_NO_NETWORK))
        check_note_failure(answer->node, cell(says, SAYS_NO_NETWORK));
    if (node->host != NO_HOST)
        check_libraries_fit(driver_records()->plan, answer->node, cell(says, SAYS_CPU), check_note_failure);
    if (answer->node == HEAD)
        return;
    set(answer->node, LOGIN, text_format("%.2f", (double)node->greeted_at / 1000));
    if (driver_records()->plan->settings.link != LINK_SSH)
        set(answer->node, TCP, text_copy(node->tcp ? "yes" : "no"));
}

static void note_calls(uint32_t node, bool reaches_all)
{
    set(node, PEERS, text_copy(reaches_all ? "yes" : "no"));
}

void check_begin(void)
{
    check.asked_at = loop_now();
    check.asked_at_wall = wall_clock();
    check_network(&(struct network_check){REACH_TIMEOUT, note_description, check_note_failure,
                                          ask_about_files, note_calls});
}
