/*
 * pmix_events COUNT: with the real libpmix, rank 0 sends COUNT events of 60 kB, several at a time, once the
 * file `go` exists. Each rank prints "ready", then "done" when it has sent or got them all, and ends once the
 * file `end` exists.
 */
#include <pmix.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { CODE = -9999, AT_ONCE = 300 };

static atomic_int count;

static void sent(pmix_status_t status, void *context)
{
    (void)context;
    if (status != PMIX_SUCCESS)
        abort();
    count++;
}

static void got(size_t handler, pmix_status_t code, const pmix_proc_t *source, pmix_info_t *infos,
                size_t info_count, pmix_info_t *results, size_t result_count,
                pmix_event_notification_cbfunc_fn_t finish, void *context)
{
    (void)handler, (void)code, (void)source, (void)infos, (void)info_count, (void)results, (void)result_count;
    count++;
    finish(PMIX_EVENT_ACTION_COMPLETE, NULL, 0, NULL, NULL, context);
}

static void say_and_await(const char *word, const char *file)
{
    puts(word);
    fflush(stdout);
    while (access(file, F_OK) != 0)
        usleep(10000);
}

int main(int argc, char **argv)
{
    static char text[60000];
    int total = argc > 1 ? (int)strtol(argv[1], NULL, 10) : 1;
    pmix_proc_t self;
    pmix_info_t info = {0};
    pmix_status_t code = CODE;
    if (PMIx_Init(&self, NULL, 0) != PMIX_SUCCESS ||
        (self.rank && PMIx_Register_event_handler(&code, 1, NULL, 0, got, NULL, NULL) < 0))
        return 1;
    memset(text, 'x', sizeof text - 1);
    PMIx_Info_load(&info, "text", text, PMIX_STRING);
    say_and_await("ready", "go");
    for (int asked = 0; count < total;) {
        if (self.rank || asked == total || asked - count == AT_ONCE)
            usleep(1000);
        else if (PMIx_Notify_event(CODE, &self, PMIX_RANGE_NAMESPACE, &info, 1, sent, NULL) == PMIX_SUCCESS)
            asked++;
        else
            return 1;
    }
    say_and_await("done", "end");
    return PMIx_Finalize(NULL, 0) != PMIX_SUCCESS;
}
