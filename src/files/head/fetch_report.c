#include "files/head/fetch_report.h"

#include <stdlib.h>

#include "files/head/fetch_folder.h"
#include "files/head/internal.h"

static struct {
    bool stored;
    uint64_t files;
    uint32_t counts[DETOURS];
    char *firsts[DETOURS];
    char *apart;
} report;

void fetch_report_stored(uint64_t files)
{
    report.stored = true;
    report.files += files;
}

void fetch_report_detour(enum detour detour, const char *path)
{
    if (!report.counts[detour]++)
        report.firsts[detour] = text_copy(path);
}

void fetch_report_apart(const char *folder)
{
    report.apart = text_copy(folder);
}

static void say(char *text)
{
    files_head.hooks->say(text);
    free(text);
}

static void say_set_aside(void)
{
    uint32_t old = report.counts[DETOUR_SET_ASIDE], edited = report.counts[DETOUR_EDITED];
    struct buffer line = {0};
    if (old)
        put_format(&line, "set aside %u older file%s in the way of results, %sas %s", old, old > 1 ? "s" : "",
                   old > 1 ? "the first " : "", report.firsts[DETOUR_SET_ASIDE]);
    if (edited)
        put_format(&line,
                   "%skept %u staged file%s changed here meanwhile, such as %s, with the result beside it as "
                   "NAME.HOST",
                   old ? "; " : "", edited, edited > 1 ? "s that have" : " that has",
                   report.firsts[DETOUR_EDITED]);
    if (line.size)
        files_warn(buffer_take(&line));
}

void fetch_report_say(bool left)
{
    const struct plan *plan = files_head.plan;
    char *base = fetch_folder_base(plan->fetch, &files_head.attempt->job);
    bool recovers = plan->command == COMMAND_RECOVER;
    if (recovers && report.stored)
        say(text_format("recovered %llu file%s into %s", (unsigned long long)report.files,
                        report.files == 1 ? "" : "s", base));
    else if (recovers && !left)
        say(text_copy("found no results on the hosts"));
    else if (report.stored && !plan->fetch_given)
        files_warn(text_format("the results are in %s", base));
    say_set_aside();
    if (report.counts[DETOUR_DIFFERS])
        files_warn(text_format("--fetch: hosts wrote different bytes to %s%s; each is kept as NAME.HOST",
                               report.firsts[DETOUR_DIFFERS],
                               report.counts[DETOUR_DIFFERS] > 1 ? " and other files" : ""));
    if (report.apart)
        say(text_format("not all results have come, so those that have are kept apart in %s", report.apart));
    free(base);
}
