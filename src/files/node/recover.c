#include "files/node/recover.h"

#include <stdlib.h>
#include <string.h>

#include "common/scratch.h"
#include "files/node.h"
#include "files/node/custody.h"
#include "files/wire/fetch.h"

static struct {
    char *host;
    struct strings scratches;
} recover;

char *recover_find(const char *host)
{
    struct strings directories = {0};
    recover.host = text_copy(host);
    struct strings kept = custody_list_kept();
    /* The hostfile may list this node under two names. */
    for (uint32_t i = 0; i < kept.count; i++)
        if (scratch_adopt(kept.items[i])) {
            strings_add(&recover.scratches, kept.items[i]);
            strings_take(&directories, scratch_staged_in(kept.items[i]));
        }
    strings_free(&kept);
    char *text = directories.count ? strings_join(&directories, " and ") : NULL;
    strings_free(&directories);
    return text;
}

struct results recover_results(void)
{
    struct results results = {0};
    struct strings used = {0};
    for (uint32_t i = 0; i < recover.scratches.count; i++) {
        const char *scratch = recover.scratches.items[i],
                   *job = text_base_name(scratch) + strlen(SCRATCH_PREFIX);
        int size = JOB_ID_SIZE + 1 + (int)strspn(job + JOB_ID_SIZE + 1, "0123456789");
        struct strings names = {0};
        strings_add_format(&names, RESULTS_PREFIX "%.*s", size, job);
        /* The job may have known this host under two names. */
        strings_add_format(&names, strings_have(&used, names.items[0]) ? "%s.%u" : "%s", recover.host, i);
        strings_add(&used, names.items[0]);
        char *directory = scratch_staged_in(scratch);
        struct timespec since = custody_held_since(scratch);
        results_add_kept(&results, directory, &since, &names);
        strings_free(&names);
        free(directory);
    }
    strings_free(&used);
    return results;
}

char *recover_remove(void)
{
    char *first_problem = NULL;
    for (uint32_t i = 0; i < recover.scratches.count; i++) {
        char *problem = custody_release(recover.scratches.items[i]);
        problem = problem ? problem : scratch_remove_path(recover.scratches.items[i]);
        free(first_problem ? problem : NULL);
        first_problem = first_problem ? first_problem : problem;
    }
    return first_problem;
}
