/* The input is a hostfile's bytes. Whatever is accepted must be safe to hand to a remote shell. */
#include <stdlib.h>
#include <string.h>

#include "common/hostlist.h"
#include "plan/hostfile.h"
#include "plan/textfile.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void check(const struct hostset *hostset)
{
    struct strings names = {0};
    struct buffer folded = {0};
    for (uint32_t i = 0; i < hostset->host_count; i++) {
        const struct host *host = &hostset->hosts[i].host;
        if (!*host->name || *host->name == '-' || *host->user == '-' || strpbrk(host->name, " \n;'\"$`") ||
            hostset_find(hostset, host) != i)
            abort();
        strings_add(&names, host->name);
    }
    hostlist_fold(&names, &folded);
    buffer_free(&folded);
    strings_free(&names);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct hostset file = {0}, list = {0};
    char *text = textfile_decode((const char *)data, size);
    if (!text)
        return 0;
    free(hostfile_parse_list(&list, "-host", text));
    free(hostfile_parse(&file, "f", text));
    check(&list);
    check(&file);
    hostset_free(&list);
    hostset_free(&file);
    free(text);
    return 0;
}
