#include "coordinator/check_libraries.h"

#include <stdlib.h>

#include "common/rows.h"

/* The cells about the program itself come first. */
enum { FIRST_LIBRARY = 2, MOST_NAMED = 3 };

static const char *checksum_of(const struct answer *answer, const char *name)
{
    for (uint32_t at = FIRST_LIBRARY; at < answer->cells.count; at += 2)
        if (text_equal(cell(&answer->cells, at), name))
            return cell(&answer->cells, at + 1);
    return "";
}

/* "a, b, c and 4 more". */
static void put_names(struct buffer *out, const struct strings *names)
{
    for (uint32_t i = 0; i < LESSER(names->count, MOST_NAMED); i++)
        put_format(out, "%s%s", i ? ", " : "", names->items[i]);
    if (names->count > MOST_NAMED)
        put_format(out, " and %u more", names->count - MOST_NAMED);
}

const char *check_libraries_compare(const struct records *records, const struct answer *answer,
                                    const struct answer *model,
                                    void (*note)(uint32_t node, const char *problem))
{
    struct strings missing = {0}, different = {0};
    for (uint32_t at = FIRST_LIBRARY; at < answer->cells.count; at += 2) {
        const char *name = cell(&answer->cells, at), *sum = cell(&answer->cells, at + 1);
        const char *wanted = checksum_of(model, name);
        if (!*sum)
            strings_add(&missing, name);
        else if (*wanted && !text_equal(sum, wanted))
            strings_add(&different, name);
    }
    const char *verdict = missing.count ? "missing" : different.count ? "differs" : "same";
    struct buffer problem = {0};
    put_text(&problem, missing.count ? "cannot find " : "");
    put_names(&problem, &missing);
    put_text(&problem, missing.count && different.count ? "; " : "");
    put_names(&problem, &different);
    if (different.count)
        put_format(&problem, " %s not the same as on %s", different.count > 1 ? "are" : "is",
                   records->hosts[model->node].name);
    if (problem.size) {
        put_text(&problem, answer->node == HEAD ? "" : "; --ship or --share gives it this host's libraries");
        note(answer->node, buffer_text(&problem));
    }
    buffer_free(&problem);
    strings_free(&missing);
    strings_free(&different);
    return verdict;
}

void check_libraries_fit(const struct plan *plan, uint32_t node, const char *cpu,
                         void (*note)(uint32_t node, const char *problem))
{
    char *misfit = NULL;
    for (uint32_t app = 0; plan->settings.ship && app < plan->app_count && (misfit || !app); app++) {
        free(misfit);
        misfit = plan_misfit(plan, app, cpu);
    }
    if (misfit)
        note(node, misfit);
    free(misfit);
}
