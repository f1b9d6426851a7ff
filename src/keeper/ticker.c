#include "keeper/ticker.h"

#include <pthread.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <time.h>

enum { NAP_NANOSECONDS = 100 * 1000, STACK_SIZE = 128 << 10 };

static struct {
    bool running;
    struct post {
        pthread_t thread;
        uint32_t cpu;
    } * posts;
    uint32_t count;
} ticker;

/* It takes no lock, so the keeper can still fork. */
static void *tick(void *context)
{
    const struct post *post = context;
    struct cpuset only = {0};
    cpuset_add(&only, post->cpu);
    cpuset_set_own(&only);
    prctl(PR_SET_TIMERSLACK, 1, 0, 0, 0);
    while (ATOMIC_GET(ticker.running))
        nanosleep(&(struct timespec){0, NAP_NANOSECONDS}, NULL);
    return NULL;
}

void ticker_start(const struct cpuset *cpus)
{
    if (ticker.running)
        return;
    ATOMIC_SET(ticker.running, true);
    ticker.posts = mem_new(cpuset_count(cpus), sizeof *ticker.posts);
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_SIZE);
    FOR_EACH_CPU (cpu, cpus) {
        struct post *post = &ticker.posts[ticker.count];
        post->cpu = cpu;
        ticker.count += pthread_create(&post->thread, &attributes, tick, post) == 0;
    }
    pthread_attr_destroy(&attributes);
}

void ticker_stop(void)
{
    ATOMIC_SET(ticker.running, false);
    while (ticker.count)
        pthread_join(ticker.posts[--ticker.count].thread, NULL);
    free(ticker.posts);
    ticker.posts = NULL;
}
