#include "plan/rankfile.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "common/binding.h"
#include "plan/textfile.h"

#define BLANKS " \t\v\f"

/* The slots travel to each node in one frame. */
enum { MAX_SLOT_BYTES = MAX_FRAME / 4 };

struct entry {
    uint32_t line, host; /* line 0 for a rank that is not listed */
    char *slot;
};

struct reading {
    struct hostset *hosts;
    uint32_t given; /* how many hosts came from elsewhere */
    struct entry *ranks;
    uint32_t count;
    size_t slot_bytes;
};

/* Cuts the next word off. Blanks and '=' both part words. */
static char *next_word(char **text)
{
    if (!*text)
        return text_none;
    *text += strspn(*text, BLANKS "=");
    return strsep(text, BLANKS "=");
}

/* NAME, USER@NAME, or +n2 for the third of the job's hosts. */
static char *find_host(struct reading *reading, char *word, uint32_t *index)
{
    if (strncasecmp(word, "+n", 2) == 0)
        return reading->given && text_number(word + 2, 0, reading->given - 1, index)
                   ? NULL
                   : text_format("'%s' names none of the %u hosts that were given", word, reading->given);
    char *user = strchr(word, '@') ? strsep(&word, "@") : text_none;
    struct host host = {.name = word, .user = user};
    if (*user && !hostset_is_name(user))
        return text_format("bad user name '%s'", user);
    if (!reading->given)
        return hostset_enter(reading->hosts, &host, index);
    *index = hostset_find(reading->hosts, &host);
    return *index == NO_HOST ? text_format("host '%s' is not one of the job's hosts", word) : NULL;
}

/* What follows the host: nothing, or slot=LIST with blanks anywhere. */
static char *read_slot(struct reading *reading, char *text, struct entry *entry)
{
    char *key = next_word(&text), *end = entry->slot = text ? text : text_none;
    if (!*key)
        return NULL;
    if (strcasecmp(key, "slot") != 0 && strcasecmp(key, "slots") != 0)
        return text_format("expected slot=CORES after the host, not '%s'", key);
    for (const char *at = entry->slot; *at; at++)
        if (!strchr(BLANKS "=", *at))
            *end++ = *at;
    *end = '\0';
    if ((reading->slot_bytes += strlen(entry->slot)) > MAX_SLOT_BYTES)
        return text_format("the slots come to more than %d MiB", MAX_SLOT_BYTES >> 20);
    if (!binding_read_slot(entry->slot, NULL, LEVEL_CORE, &(struct cpuset){0}))
        return text_format("bad slot '%s'; write cores such as 0-3, or a socket and its cores such as 1:0-3",
                           entry->slot);
    return NULL;
}

static char *read_line(struct reading *reading, uint32_t number, char *text)
{
    const char *keyword = next_word(&text), *digits = next_word(&text);
    char *host = next_word(&text);
    uint32_t rank;
    if (!*keyword)
        return NULL;
    if (strcasecmp(keyword, "rank") != 0 || !*host)
        return text_copy("expected a line such as 'rank 0=n1 slot=0-3'");
    if (!text_number(digits, 0, MAX_RANKS - 1, &rank))
        return text_format("bad rank '%s'", digits);
    while (reading->count <= rank)
        *APPEND(reading->ranks, reading->count) = (struct entry){0};
    struct entry *entry = &reading->ranks[rank];
    if (entry->line)
        return text_format("rank %u is on line %u too", rank, entry->line);
    entry->line = number;
    char *error = find_host(reading, host, &entry->host);
    return error ? error : read_slot(reading, text, entry);
}

static char *make_lines(const struct reading *reading, const char *path, struct strings *slots)
{
    struct hostset *hosts = reading->hosts;
    uint32_t *load = mem_new(hosts->host_count, sizeof *load);
    char *error = reading->count ? NULL : text_format("no ranks in '%s'", path);
    hosts->lines.count = 0;
    for (uint32_t rank = 0; rank < reading->count && !error; rank++) {
        const struct entry *entry = &reading->ranks[rank];
        if (!entry->line) {
            error = text_format("%s:%u: rank %u is listed, but rank %u is not", path,
                                reading->ranks[reading->count - 1].line, reading->count - 1, rank);
            break;
        }
        struct plan_host *host = &hosts->hosts[entry->host];
        load[entry->host]++;
        if (host->max_slots && load[entry->host] > host->max_slots)
            error =
                text_format("%s:%u: max_slots forbids more ranks on %s", path, entry->line, host->host.name);
        host->slots = GREATER(host->slots, load[entry->host]);
        *APPEND(hosts->lines.items, hosts->lines.count) = (struct line){entry->host, 1, true};
        strings_add(slots, entry->slot);
    }
    free(load);
    return error;
}

char *rankfile_parse(struct hostset *hosts, const char *path, char *text, struct strings *slots)
{
    struct reading reading = {.hosts = hosts, .given = hosts->host_count};
    char *error = NULL;
    for (uint32_t number = 1; text && !error; number++)
        error = textfile_locate(path, number, read_line(&reading, number, textfile_next_line(&text)));
    if (!error)
        error = make_lines(&reading, path, slots);
    free(reading.ranks);
    return error;
}
