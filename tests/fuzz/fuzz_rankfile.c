/*
 * The input is a rank file's bytes. What is accepted has a host and a slot for each rank, and can be
 * bound.
 */
#include <stdlib.h>
#include <string.h>

#include "plan/hostfile.h"
#include "plan/rankfile.h"
#include "plan/textfile.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void check(const struct hostset *hosts, const struct strings *slots)
{
    struct cpu cpus[8];
    for (uint32_t i = 0; i < COUNT(cpus); i++)
        cpus[i] = (struct cpu){i, {[LEVEL_SOCKET] = i / 4, [LEVEL_CORE] = i / 2, [LEVEL_THREAD] = i}};
    if (hosts->lines.count != slots->count)
        abort();
    for (uint32_t rank = 0; rank < slots->count; rank++) {
        const struct host *host = &hosts->hosts[hosts->lines.items[rank].host].host;
        struct cpuset chosen = {0};
        bool exists = binding_read_slot(
            slots->items[rank], &(struct topology){"", cpus, .count = COUNT(cpus)}, LEVEL_CORE, &chosen);
        if (!*host->name || *host->name == '-' || *host->user == '-' || strpbrk(host->name, " \n;'\"$`") ||
            (exists && !cpuset_count(&chosen)) || cpuset_next(&chosen, COUNT(cpus)) != MAX_CPUS)
            abort();
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    for (int with_hosts = 0; with_hosts < 2; with_hosts++) {
        struct hostset hosts = {0};
        struct strings slots = {0};
        char *text = textfile_decode((const char *)data, size);
        if (!text)
            return 0;
        if (with_hosts)
            free(hostfile_parse_list(&hosts, "-host", "a:2,b max_slots=2"));
        char *error = rankfile_parse(&hosts, "f", text, &slots);
        if (!error)
            check(&hosts, &slots);
        free(error);
        free(text);
        strings_free(&slots);
        hostset_free(&hosts);
    }
    return 0;
}
