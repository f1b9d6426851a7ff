#include "plan/hostset.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/utsname.h>

#include "base/net.h"
#include "common/hostlist.h"

/* PBS writes a line for each slot, so there are many more lines than hosts. */
enum { MAX_LINES = 4 * MAX_RANKS };

enum { KEY_SIZE = 2 * MAX_HOST_NAME + 16 };
enum match { BY_NAME, BY_NAME_USER_AND_PORT };

void hostset_free(struct hostset *hostset)
{
    for (uint32_t i = 0; i < hostset->host_count; i++)
        host_free(&hostset->hosts[i].host);
    free(hostset->hosts);
    free(hostset->lines.items);
    table_free(&hostset->index);
    table_free(&hostset->excluded);
    strings_free(&hostset->warnings);
    *hostset = (struct hostset){0};
}

bool hostset_is_name(const char *word)
{
    size_t size = 0;
    while (isalnum((unsigned char)word[size]) || word[size] == '_' ||
           (size && (word[size] == '.' || word[size] == '-')))
        size++;
    return size && size <= MAX_HOST_NAME && !word[size];
}

bool hostset_is_address(const char *word)
{
    char text[INET6_ADDRSTRLEN];
    struct in6_addr address;
    size_t size = strcspn(word, "%");
    if (size >= sizeof text || strlen(word) > MAX_HOST_NAME)
        return false;
    memcpy(text, word, size);
    text[size] = '\0';
    if (word[size])
        return hostset_is_name(word + size + 1) && inet_pton(AF_INET6, text, &address) == 1;
    return inet_pton(strchr(text, ':') ? AF_INET6 : AF_INET, text, &address) == 1;
}

static bool is_own_address(const char *name)
{
    static struct strings own; /* as subnets of one address, which compare however they are spelt */
    static bool listed;
    if (!hostset_is_address(name))
        return false;
    struct strings addresses = listed ? (struct strings){0} : net_addresses("");
    for (uint32_t i = 0; i < addresses.count; i++)
        strings_add_format(&own, "%s/%d", addresses.items[i], strchr(addresses.items[i], ':') ? 128 : 32);
    strings_free(&addresses);
    listed = true;
    for (uint32_t i = 0; i < own.count; i++)
        if (net_in_subnet(name, own.items[i]))
            return true;
    return false;
}

static bool is_this_machine(const char *name)
{
    static struct utsname system;
    if (strcasecmp(name, "localhost") == 0 || text_equal(name, "127.0.0.1") || text_equal(name, "::1") ||
        is_own_address(name))
        return true;
    if (!*system.sysname)
        uname(&system);
    /* Schedulers list a machine without its domain. */
    size_t size = strlen(name);
    return strncasecmp(name, system.nodename, size) == 0 &&
           (!system.nodename[size] || size == strcspn(system.nodename, "."));
}

static bool is_local(const struct host *host)
{
    const char *me = getenv("USER");
    if (!me || !*me)
        me = getenv("LOGNAME");
    return !host->port && is_this_machine(host->name) && (!*host->user || (me && text_equal(host->user, me)));
}

/* Names count without case, and all those of this machine are alike. */
static struct reader make_key(char key[KEY_SIZE], const struct host *host, enum match match)
{
    bool local = match == BY_NAME ? is_this_machine(host->name) : is_local(host);
    size_t size = 0;
    for (const char *name = local ? "localhost" : host->name; name[size] && size < MAX_HOST_NAME; size++)
        key[size] = (char)tolower((unsigned char)name[size]);
    if (match != BY_NAME)
        size += (size_t)snprintf(key + size, KEY_SIZE - size, " %.*s %u", MAX_HOST_NAME,
                                 local ? "" : host->user, host->port);
    return reader_of(key, size);
}

static uint32_t look_up(const struct table *table, const struct host *host, enum match match)
{
    char key[KEY_SIZE];
    return table_get_index(table, make_key(key, host, match));
}

static void record(struct table *table, const struct host *host, enum match match, uint32_t index)
{
    char key[KEY_SIZE];
    table_set_index(table, make_key(key, host, match), index);
}

char *hostset_enter(struct hostset *hostset, const struct host *host, uint32_t *index)
{
    if (!hostset_is_name(host->name) && !hostset_is_address(host->name))
        return text_format("bad host name '%s'", host->name);
    if ((*index = look_up(&hostset->index, host, BY_NAME_USER_AND_PORT)) != NO_HOST)
        return NULL;
    if ((*index = hostset->host_count) == MAX_HOSTS)
        return text_format("more than %d hosts", MAX_HOSTS);
    *APPEND(hostset->hosts, hostset->host_count) = (struct plan_host){
        .host = {text_copy(host->name), text_copy(host->user), .port = host->port}, .local = is_local(host)};
    record(&hostset->index, host, BY_NAME_USER_AND_PORT, *index);
    if (look_up(&hostset->index, host, BY_NAME) == NO_HOST)
        record(&hostset->index, host, BY_NAME, *index);
    return NULL;
}

char *hostset_add(struct hostset *hostset, const struct host *host, struct line line, uint32_t max_slots)
{
    if (hostset->lines.count == MAX_LINES)
        return text_format("more than %d host entries", MAX_LINES);
    char *error = hostset_enter(hostset, host, &line.host);
    if (error)
        return error;
    /* Past MAX_RANKS all sums are alike, so they stop there and cannot overflow. */
    struct plan_host *known = &hostset->hosts[line.host];
    known->slots = LESSER(known->slots + line.slots, MAX_RANKS + 1U);
    known->max_slots = LESSER(known->max_slots + max_slots, MAX_RANKS + 1U);
    *APPEND(hostset->lines.items, hostset->lines.count) = line;
    return NULL;
}

char *hostset_join(struct hostset *hostset, const struct hostset *more)
{
    char *error = NULL;
    /* Hosts stand in the order of their first lines, so `met` tells which line brings a host's limit. */
    for (uint32_t i = 0, met = 0; i < more->lines.count && !error; i++) {
        struct line line = more->lines.items[i];
        const struct plan_host *host = &more->hosts[line.host];
        error = hostset_add(hostset, &host->host, line, line.host == met ? host->max_slots : 0);
        met += line.host == met;
        if (hostset_excludes(more, &host->host))
            hostset_exclude(hostset, &host->host);
    }
    strings_add_all(&hostset->warnings, &more->warnings);
    return error;
}

uint32_t hostset_find(const struct hostset *hostset, const struct host *host)
{
    uint32_t index = look_up(&hostset->index, host, BY_NAME_USER_AND_PORT);
    return index != NO_HOST ? index : look_up(&hostset->index, host, BY_NAME);
}

void hostset_exclude(struct hostset *hostset, const struct host *host)
{
    record(&hostset->excluded, host, BY_NAME, 0);
}

bool hostset_excludes(const struct hostset *hostset, const struct host *host)
{
    return hostset->excluded.count && look_up(&hostset->excluded, host, BY_NAME) != NO_HOST;
}
