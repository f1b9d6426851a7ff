#include "launcher/roster.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/utsname.h>

#include "launcher/hostlist.h"

/* PBS writes a line for each slot, so there are many more lines than hosts. */
enum { MAX_LINES = 4 * MAX_RANKS };

struct key {
    char text[2 * MAX_HOST_NAME + 16];
    size_t name_size, size;
    bool local;
};

void roster_free(struct roster *roster)
{
    for (uint32_t i = 0; i < roster->host_count; i++) {
        free(roster->hosts[i].host.name);
        free(roster->hosts[i].host.user);
    }
    free(roster->hosts);
    free(roster->lines.items);
    table_free(&roster->index);
    table_free(&roster->excluded);
    strings_free(&roster->warnings);
    *roster = (struct roster){0};
}

bool roster_is_name(const char *word)
{
    size_t size = 0;
    while (isalnum((unsigned char)word[size]) || word[size] == '_' ||
           (size && (word[size] == '.' || word[size] == '-')))
        size++;
    return size && size <= MAX_HOST_NAME && !word[size];
}

bool roster_is_address(const char *word)
{
    char text[INET6_ADDRSTRLEN];
    struct in6_addr address;
    size_t size = strcspn(word, "%");
    if (size >= sizeof text || strlen(word) > MAX_HOST_NAME)
        return false;
    memcpy(text, word, size);
    text[size] = '\0';
    if (word[size])
        return roster_is_name(word + size + 1) && inet_pton(AF_INET6, text, &address) == 1;
    return inet_pton(strchr(text, ':') ? AF_INET6 : AF_INET, text, &address) == 1;
}

static bool is_this_machine(const char *name)
{
    static struct utsname system;
    if (strcasecmp(name, "localhost") == 0 || text_equal(name, "127.0.0.1") || text_equal(name, "::1"))
        return true;
    if (!*system.sysname)
        uname(&system);
    /* Schedulers list a machine without its domain. */
    size_t size = strlen(name);
    return strncasecmp(name, system.nodename, size) == 0 &&
           (!system.nodename[size] || size == strcspn(system.nodename, "."));
}

static bool is_this_user(const char *user)
{
    const char *me = getenv("USER");
    if (!me || !*me)
        me = getenv("LOGNAME");
    return me && text_equal(user, me);
}

/* The name in lower case comes first, so that it is a key by itself. */
static void make_key(struct key *key, const char *name, const char *user, uint16_t port)
{
    key->local = !port && is_this_machine(name) && (!*user || is_this_user(user));
    key->size =
        (size_t)snprintf(key->text, sizeof key->text, "%.*s %.*s %u", MAX_HOST_NAME,
                         key->local ? "localhost" : name, MAX_HOST_NAME, key->local ? "" : user, port);
    for (key->name_size = 0; key->text[key->name_size] != ' '; key->name_size++)
        key->text[key->name_size] = (char)tolower((unsigned char)key->text[key->name_size]);
}

static uint32_t look_up(const struct table *table, const struct key *key, size_t size)
{
    uint32_t index = NO_HOST;
    struct reader found = table_get(table, reader_of(key->text, size));
    if (!found.bad)
        memcpy(&index, found.data, sizeof index);
    return index;
}

char *roster_enter(struct roster *roster, const struct host *host, uint32_t *index)
{
    if (!roster_is_name(host->name) && !roster_is_address(host->name))
        return text_format("bad host name '%s'", host->name);
    struct key key;
    make_key(&key, host->name, host->user, host->port);
    if ((*index = look_up(&roster->index, &key, key.size)) != NO_HOST)
        return NULL;
    if ((*index = roster->host_count) == MAX_HOSTS)
        return text_format("more than %d hosts", MAX_HOSTS);
    *APPEND(roster->hosts, roster->host_count) = (struct plan_host){
        .host = {text_copy(host->name), text_copy(host->user), host->port}, .local = key.local};
    table_set(&roster->index, reader_of(key.text, key.size), reader_of(index, sizeof *index));
    make_key(&key, host->name, "", 0);
    if (look_up(&roster->index, &key, key.name_size) == NO_HOST)
        table_set(&roster->index, reader_of(key.text, key.name_size), reader_of(index, sizeof *index));
    return NULL;
}

char *roster_add(struct roster *roster, const struct host *host, struct line line, uint32_t max_slots)
{
    if (roster->lines.count == MAX_LINES)
        return text_format("more than %d host entries", MAX_LINES);
    char *error = roster_enter(roster, host, &line.host);
    if (error)
        return error;
    /* Past MAX_RANKS all sums are alike, so they stop there and cannot overflow. */
    struct plan_host *known = &roster->hosts[line.host];
    known->slots = LESSER(known->slots + line.slots, MAX_RANKS + 1U);
    known->max_slots = LESSER(known->max_slots + max_slots, MAX_RANKS + 1U);
    *APPEND(roster->lines.items, roster->lines.count) = line;
    return NULL;
}

uint32_t roster_find(const struct roster *roster, const struct host *host)
{
    struct key key;
    make_key(&key, host->name, host->user, host->port);
    uint32_t index = look_up(&roster->index, &key, key.size);
    if (index != NO_HOST)
        return index;
    make_key(&key, host->name, "", 0);
    return look_up(&roster->index, &key, key.name_size);
}

void roster_exclude(struct roster *roster, const char *name)
{
    struct key key;
    make_key(&key, name, "", 0);
    table_set(&roster->excluded, reader_of(key.text, key.name_size), reader_of("", 0));
}

bool roster_excludes(const struct roster *roster, const char *name)
{
    struct key key;
    if (!roster->excluded.count)
        return false;
    make_key(&key, name, "", 0);
    return !table_get(&roster->excluded, reader_of(key.text, key.name_size)).bad;
}
