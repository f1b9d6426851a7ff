/*
 * An entry is  [^][USER@]HOST[:SLOTS][:ADAPTER[:PORT]] [SLOTS [QUEUE BINDING]] [KEY=VALUE ...]
 * or a line of /etc/hosts. The host is cut off first, since its colons may belong to an address.
 */
#include "plan/hostfile.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "common/hostlist.h"
#include "plan/suggest.h"
#include "plan/textfile.h"

#define BLANKS " \t\v\f\n"
#define UNSET UINT32_MAX

enum { LIKELY_A_PORT = 1024 };
enum warning { WARN_ADAPTER = 1, WARN_KEY = 2, WARN_PORT = 4 };

struct entry {
    struct hostset *hostset;
    const char *origin;
    uint32_t number; /* of the line; 0 in a list */

    char *pattern, *user;
    uint32_t slots, max_slots, port;
    bool excluded, unscheduled;
};

static void warn_once(struct entry *entry, enum warning kind, char *message)
{
    if (entry->hostset->warned & kind)
        free(message);
    else
        strings_take(&entry->hostset->warnings, textfile_locate(entry->origin, entry->number, message));
    entry->hostset->warned |= kind;
}

static char *bad_count(const char *value)
{
    return text_format("bad slot count '%s'", value);
}

static char *set_count(uint32_t *count, const char *value)
{
    uint32_t number;
    if (!text_number(value, 0, MAX_SLOTS, &number))
        return bad_count(value);
    if (*count != UNSET && *count != number)
        return text_copy("slot count given twice");
    *count = number;
    return NULL;
}

static char *set_slots(struct entry *entry, const char *value)
{
    return set_count(&entry->slots, value);
}

static char *set_max_slots(struct entry *entry, const char *value)
{
    return set_count(&entry->max_slots, value);
}

static char *set_user(struct entry *entry, const char *value)
{
    if (!hostset_is_name(value))
        return text_format("bad user name '%s'", value);
    if (entry->user)
        return text_equal(entry->user, value) ? NULL : text_copy("user given twice");
    entry->user = text_copy(value);
    return NULL;
}

static char *set_port(struct entry *entry, const char *value)
{
    return text_number(value, 1, UINT16_MAX, &entry->port) ? NULL : text_format("bad port '%s'", value);
}

static char *set_schedule(struct entry *entry, const char *value)
{
    entry->unscheduled = strcasecmp(value, "no") == 0;
    if (entry->unscheduled || strcasecmp(value, "yes") == 0)
        return NULL;
    return text_format("schedule must be yes or no, not '%s'", value);
}

static const struct {
    const char *names;
    char *(*set)(struct entry *entry, const char *value); /* NULL: dropped with a warning */
} keys[] = {
    {"slots cpu count", set_slots},
    {"max_slots max-slots slots_max slots-max max_cpu max-cpu cpu_max cpu-max "
     "max_count max-count count_max count-max",
     set_max_slots},
    {"user username user_name user-name", set_user},
    {"port", set_port},
    {"schedule", set_schedule},
    {"binding ifhn prefix sockets cores boards", NULL},
};

static char *read_key(struct entry *entry, char *value)
{
    struct suggestion best = {.typed = strsep(&value, "=")};
    for (size_t i = 0; i < COUNT(keys); i++) {
        suggest_from(&best, keys[i].names);
        if (best.distance || *best.typed == '-')
            continue;
        if (keys[i].set)
            return keys[i].set(entry, value);
        warn_once(entry, WARN_KEY, text_format("%s= has no effect", best.typed));
        return NULL;
    }
    if (best.distance > 2)
        return text_format("unknown key '%s'", best.typed);
    return text_format("unknown key '%s' (did you mean '%.*s'?)", best.typed, best.size, best.word);
}

static bool starts_like_count(const char *word)
{
    return (isdigit((unsigned char)*word) || *word == '-') && !hostset_is_address(word);
}

/* What follows the host's colon. */
static char *read_fields(struct entry *entry, char *fields)
{
    char *error = NULL;
    for (bool adapter = false; fields && !error;) {
        char *field = strsep(&fields, ":");
        uint32_t adapter_port;
        if (adapter) {
            error = !fields && text_number(field, 0, UINT8_MAX, &adapter_port) ? NULL : bad_count(field);
        } else if ((adapter = !isdigit((unsigned char)*field) && hostset_is_name(field))) {
            warn_once(entry, WARN_ADAPTER, text_format("the adapter '%s' has no effect", field));
        } else if (!(error = set_slots(entry, field)) && entry->slots > LIKELY_A_PORT) {
            warn_once(entry, WARN_PORT,
                      text_format("':%s' means that many slots; for a port, write port=%s", field, field));
        }
    }
    return error;
}

/* Drops the blanks round ':' and '='. Commas become blanks, but for those inside a key's value. */
static void tidy(char *text)
{
    char *to = text, *from = text;
    for (bool in_value = false; *from;) {
        size_t blanks = strspn(from, BLANKS);
        if (blanks) {
            from += blanks;
            if (*from != ':' && *from != '=' && (to == text || (to[-1] != ':' && to[-1] != '='))) {
                *to++ = ' ';
                in_value = false;
            }
            continue;
        }
        in_value |= *from == '=';
        if (*from == ',' && (!in_value || strchr(BLANKS ",", from[1])))
            *from = ' ';
        *to++ = *from++;
    }
    *to = '\0';
}

/* Whether the words from `at` on are SGE's queue and binding. The binding may hold commas. */
static bool is_queue(const struct strings *words, uint32_t at)
{
    if (at == 0 || !starts_like_count(words->items[at - 1]) || !strchr(words->items[at], '@'))
        return false;
    const char *binding = words->items[at + 1];
    return !binding || !isdigit((unsigned char)*binding) || words->items[at + 2];
}

/* `named`: the line may be one of /etc/hosts, whose names follow an address. */
static char *read_words(struct entry *entry, const struct strings *words, bool named)
{
    char *error = NULL;
    for (uint32_t i = 0; i < words->count && !error; i++) {
        char *word = words->items[i];
        bool is_name = false;
        if (*word == ':') {
            error = read_fields(entry, word + 1);
        } else if (word[strcspn(word, ":=")] == '=') {
            error = read_key(entry, word);
        } else if (is_queue(words, i)) {
            break;
        } else if (starts_like_count(word)) {
            error = set_slots(entry, word);
        } else if (!named || hostset_is_address(word)) {
            error = text_format("one host per line (found '%s' after '%s')", word, entry->pattern);
        } else {
            char *name = strsep(&word, ":");
            if (i == 0) {
                free(entry->pattern);
                entry->pattern = text_copy(name);
            }
            if (i == 0 && (text_starts(name, "localhost") || text_starts(name, "ip6-")))
                *entry->pattern = '\0';
            error =
                hostset_is_name(name) ? read_fields(entry, word) : text_format("bad host name '%s'", name);
            is_name = true;
        }
        named = is_name;
    }
    return error;
}

/* Takes the host as an address if the first `size` bytes are one. */
static bool take_address(struct entry *entry, const char *text, size_t size)
{
    char *word = mem_copy(text, size);
    if (hostset_is_address(word))
        entry->pattern = word;
    else
        free(word);
    return entry->pattern;
}

/* Reads up to the end of the host, and moves `*text` there. */
static char *read_host(struct entry *entry, char **text)
{
    char *at = *text + (entry->excluded = **text == '^');
    char *error = at[strcspn(at, "@=" BLANKS)] == '@' ? set_user(entry, strsep(&at, "@")) : NULL;
    size_t size = strcspn(at, "]");
    if (*at == '[' && at[size] && strchr(":," BLANKS, at[size + 1]) &&
        take_address(entry, at + 1, size - 1)) {
        size++;
    } else if (!take_address(entry, at, size = strcspn(at, "," BLANKS))) {
        if (!memmem(at, size, "::", 2))
            size = hostlist_span(at, ":," BLANKS);
        entry->pattern = mem_copy(at, size);
    }
    *text = at + size;
    bool coloured = strchr(entry->pattern, '\033'); /* its [ must not be reported as a range's */
    return error || (size && !coloured) ? error : text_format("bad host name '%s'", at);
}

static char *add_hosts(struct entry *entry)
{
    bool limited = entry->max_slots != UNSET;
    struct line line = {.slots = limited ? entry->max_slots : 1, .counted = limited || entry->slots != UNSET};
    if (entry->slots != UNSET)
        line.slots = entry->slots;
    if (entry->max_slots < line.slots)
        return text_copy("max_slots is less than slots");
    if (entry->unscheduled || entry->excluded)
        line = (struct line){.counted = true};

    struct strings names = {0};
    char *error = hostlist_expand(entry->pattern, &names);
    for (uint32_t i = 0; i < names.count && !error; i++) {
        struct host host = {names.items[i], entry->user ? entry->user : text_none,
                            .port = (uint16_t)entry->port};
        error = hostset_add(entry->hostset, &host, line, limited ? entry->max_slots : 0);
        if (entry->excluded && !error)
            hostset_exclude(entry->hostset, &host);
    }
    strings_free(&names);
    return error;
}

static char *read_entry(struct hostset *hostset, const char *origin, uint32_t number, char *text)
{
    if (!*(text += strspn(text, BLANKS)))
        return NULL;
    struct entry entry = {hostset, origin, number, .slots = UNSET, .max_slots = UNSET};
    struct strings words = {0};
    char *error = read_host(&entry, &text);
    bool named = *text != ',' && hostset_is_address(entry.pattern);
    tidy(text);
    strings_split(&words, text, " ");
    if (!error)
        error = read_words(&entry, &words, named);
    if (!error && *entry.pattern) /* emptied for the loopback lines of /etc/hosts */
        error = add_hosts(&entry);
    strings_free(&words);
    free(entry.pattern);
    free(entry.user);
    return textfile_locate(origin, number, error);
}

char *hostfile_parse(struct hostset *hostset, const char *path, char *text)
{
    char *error = NULL;
    for (uint32_t number = 1; text && !error; number++)
        error = read_entry(hostset, path, number, textfile_next_line(&text));
    return error || hostset->host_count ? error : text_format("no hosts in '%s'", path);
}

char *hostfile_read(struct hostset *hostset, const char *path)
{
    char *error = NULL, *text = textfile_read("hostfile", path, &error);
    if (text)
        error = hostfile_parse(hostset, path, text);
    free(text);
    return error;
}

char *hostfile_parse_list(struct hostset *hostset, const char *origin, const char *list)
{
    struct strings entries = {0};
    uint32_t before = hostset->lines.count;
    char *error = NULL;
    hostlist_split(list, &entries);
    for (uint32_t i = 0; i < entries.count && !error; i++)
        error = read_entry(hostset, origin, 0, entries.items[i]);
    strings_free(&entries);
    return error || hostset->lines.count > before ? error : text_format("%s: no hosts in '%s'", origin, list);
}
