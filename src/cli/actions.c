/* What options do with their values: check them, and write them into the request. */
#include <net/if.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/net.h"
#include "base/signals.h"
#include "cli/options.h"
#include "common/environ.h"
#include "plan/hostfile.h"

enum { SECOND = 1000, MINUTE = 60 * SECOND, HOUR = 60 * MINUTE, DAY = 24 * HOUR };
enum { LONGEST_WAIT = 24 * DAY, LONGEST_NAME = 64 };

/* The field is a uint32_t or an enum. */
static char *store(const struct use *use, uint32_t number)
{
    _Static_assert(sizeof(enum link_mode) == sizeof number, "enums are stored as numbers");
    memcpy(use_field(use), &number, sizeof number);
    return NULL;
}

char *take_flag(const struct use *use)
{
    *(bool *)use_field(use) = true;
    return NULL;
}

char *take_constant(const struct use *use)
{
    return store(use, use->option->least);
}

char *take_number(const struct use *use)
{
    uint32_t number;
    if (text_number(use->value, use->option->least, use->option->most, &number))
        return store(use, number);
    return text_format("%s needs a whole number from %u to %u, not '%s'", use->name, use->option->least,
                       use->option->most, use->value);
}

/* Seconds, perhaps with a fraction and a unit. Rounds up, so that no positive time becomes 0. */
static bool read_time(const char *text, uint64_t *milliseconds)
{
    static const uint32_t units[] = {SECOND, MINUTE, HOUR, DAY};
    uint64_t whole = 0, fraction = 0, scale = 1;
    const char *at = text;
    for (; *at >= '0' && *at <= '9' && whole <= UINT32_MAX; at++)
        whole = whole * 10 + (uint64_t)(*at - '0');
    if (*at == '.')
        for (at++; *at >= '0' && *at <= '9'; at++)
            if (scale < 1000000000) {
                fraction = fraction * 10 + (uint64_t)(*at - '0');
                scale *= 10;
            }
    int unit = *at ? use_choice("s|m|h|d", at) : 0;
    if (unit < 0 || !strpbrk(text, "0123456789"))
        return false;
    *milliseconds = whole * units[unit] + (fraction * units[unit] + scale - 1) / scale;
    return true;
}

char *take_time(const struct use *use)
{
    uint64_t time;
    if (!read_time(use->value, &time))
        return use_needs(use, "a time such as 30, 0.5s or 2m");
    if (time < use->option->least || time > LONGEST_WAIT)
        return use_needs(use, time ? "a time of at most 24d" : "a time above 0");
    return store(use, (uint32_t)time);
}

/* Bytes, perhaps with a unit. Each unit is 1,024 times the last, however it is spelt. */
char *take_size(const struct use *use)
{
    size_t digits = strspn(use->value, "0123456789");
    char *number = mem_copy(use->value, digits);
    int unit = use->value[digits] ? use_choice("k|kb|kib|m|mb|mib|g|gb|gib", use->value + digits) : 0;
    uint32_t count;
    bool good = unit >= 0 && text_number(number, 0, UINT32_MAX, &count);
    free(number);
    if (!good)
        return use_needs(use, "a size such as 500M or 2G");
    *(uint64_t *)use_field(use) = (uint64_t)count << (use->value[digits] ? 10 * (unit / 3 + 1) : 0);
    return NULL;
}

char *take_keep_warm(const struct use *use)
{
    char *error = take_time(use);
    use->request->plan.keep_warm = (use->request->plan.keep_warm + SECOND - 1) / SECOND;
    return error;
}

char *take_timeout(const struct use *use)
{
    bool negative = *use->value == '-';
    uint64_t time;
    if (!read_time(use->value + negative, &time))
        return use_needs(use, "a time such as 90, 1.5h or 2d");
    use->request->plan.timeout = negative ? 0 : time;
    return NULL;
}

/* The choices stand in the order of the field's enum. */
char *take_choice(const struct use *use)
{
    int index = use_choice(use->option->values, use->value);
    return index < 0 ? use_needs(use, use->option->values) : store(use, (uint32_t)index);
}

char *take_text(const struct use *use)
{
    if (!use->value[strspn(use->value, " \t\n")])
        return text_format("%s needs a value, and was given an empty one", use->name);
    *(const char **)use_field(use) = use->value;
    return NULL;
}

char *take_path(const struct use *use)
{
    if (!*use->value)
        return use_needs(use, "a path");
    strings_add(use_field(use), use->value);
    return NULL;
}

char *take_fetch(const struct use *use)
{
    for (const char *at = use->value; (at = strchr(at, '%')); at += 2)
        if (at[1] != 'h' && at[1] != 'j' && at[1] != '%')
            return use_needs(
                use, "a directory in which each % is followed by h for the host, j for the job, or %");
    return take_text(use);
}

char *take_hosts(const struct use *use)
{
    return hostfile_parse_list(use_field(use), use->name, use->value);
}

char *take_machine(const struct use *use)
{
    struct stat status;
    bool is_list = !strchr(use->value, '/') && file_stat(use->value, &status) < 0;
    if (is_list)
        return take_hosts(use);
    use->request->segment.hostfile = use->request->hostfile = use->value;
    return NULL;
}

char *take_hostfile(const struct use *use)
{
    use->request->segment.hostfile = use->value;
    return take_text(use);
}

/* Its DIR is no pattern. */
char *take_recover(const struct use *use)
{
    struct buffer escaped = {0};
    for (const char *at = use->value; *at; at++)
        put_raw(&escaped, *at == '%' ? "%%" : at, *at == '%' ? 2 : 1);
    use->request->recover_to = request_keep(use->request, "%s", buffer_text(&escaped));
    buffer_free(&escaped);
    struct use command = *use;
    command.value = NULL;
    return *use->value && !text_starts(use->value, "--") ? take_command(&command)
                                                         : use_needs(use, "a directory");
}

char *take_universe(const struct use *use)
{
    int word = use_choice("system|infinite", use->value);
    use->request->endless_universe = word == 1;
    return word < 0 ? take_number(use) : store(use, 0);
}

char *take_variable(const struct use *use)
{
    if (!*use->value || *use->value == '=')
        return use_needs(use, "a variable's name");
    strings_take(use_field(use),
                 use->second ? text_format("%s=%s", use->value, use->second) : text_copy(use->value));
    return NULL;
}

char *take_export(const struct use *use)
{
    struct request *request = use->request;
    struct strings *env = request->segment_count ? &request->segment.env : &request->job.env, names = {0};
    if (!*use->value || *use->value == '=')
        return use_needs(use, "a variable's name");
    if (strchr(use->value, '='))
        strings_add(env, use->value);
    else
        strings_split(&names, use->value, ",");
    for (uint32_t i = 0; i < names.count; i++) {
        const char *name = names.items[i], *value = getenv(name);
        if (value && environ_classify(name) != ENVIRON_ENCLOSING)
            strings_add_format(env, "%s=%s", name, value);
        else
            strings_add_format(&request->warnings, "%s %s: %s", use->name, name,
                               value ? "it belongs to an enclosing job, and is not passed on"
                                     : "no such variable is set");
    }
    strings_free(&names);
    return NULL;
}

char *take_forward(const struct use *use)
{
    struct segment *segment = use_field(use);
    if (segment->forward != use->option->least)
        strings_free(&segment->names);
    segment->forward = use->option->least;
    strings_split(&segment->names, use->value ? use->value : "", ", ");
    return NULL;
}

char *take_config_file(const struct use *use)
{
    if (use->request->reading_config_file)
        return text_format("%s cannot stand in a file of programs", use->name);
    use->request->config_file_has_colons = use->option->least;
    return take_text(use);
}

/* Reads 2-4,6. Sorts the ranges and joins those that touch, so that no rank is fed twice. */
static bool read_readers(struct settings *settings, char *list)
{
    while (list) {
        char *upper = strsep(&list, ","), *lower = strsep(&upper, "-");
        uint32_t first, last;
        if (!text_number(lower, 0, MAX_RANKS, &first) ||
            !text_number(upper ? upper : lower, first, MAX_RANKS, &last))
            return false;
        *APPEND(settings->readers, settings->reader_count) = (struct range){first, last - first + 1};
    }
    settings->reader_count = ranges_merge(settings->readers, settings->reader_count);
    return true;
}

char *take_readers(const struct use *use)
{
    struct settings *settings = &use->request->plan.settings;
    int word = use_choice("all|none", use->value);
    use->request->all_read = word == 0;
    settings->reader_count = 0;
    if (word >= 0 || read_readers(settings, use_copy(use)))
        return NULL;
    /* For Open MPI and LAM, -s copies the program. */
    if (text_equal(use->name + strspn(use->name, "-"), "s"))
        return use_refuse(use, "to copy the program use --stage PATH; for stdin give ranks, all or none");
    return use_needs(use, "ranks such as 0 or 2-4,6, or all or none");
}

char *take_launcher(const struct use *use)
{
    if (use_choice("ll|lsf|sge|pbs|pbsdsh|cobalt|pdsh|blaunch|qrsh", use->value) >= 0) {
        strings_add_format(&use->request->warnings, "%s %s has no effect: using ssh", use->name, use->value);
        return store(use, LAUNCHER_SSH);
    }
    if (use_choice(use->option->values, use->value) < 0)
        return use_refuse(use, "use ssh, rsh, fork or slurm, or name a remote shell in MPILITE_RSH");
    return take_choice(use);
}

char *take_interface(const struct use *use)
{
    bool good = strchr(use->value, '/') ? net_is_subnet(use->value) : strlen(use->value) < IF_NAMESIZE;
    return good ? take_text(use)
                : use_needs(use, "an interface's name, such as eth0, or a subnet, such as 10.1.0.0/16");
}

char *take_fault_tolerance(const struct use *use)
{
    return use_choice(use->option->values, use->value) < 0 ? use_refuse(use, "use --on-failure continue")
                                                           : store(use, FAILURE_CONTINUE);
}

char *take_name(const struct use *use)
{
    struct buffer shown = {0};
    size_t size = strlen(use->value);
    put_printable(&shown, use->value, size);
    bool printable = shown.size == size;
    buffer_free(&shown);
    if (!printable || size > LONGEST_NAME)
        return use_needs(use, "printable text of at most 64 bytes");
    if (!use->value[strspn(use->value, "0123456789")] || text_equal(use->value, "all"))
        return use_needs(use, "a name that cannot be taken for a pid or for all jobs");
    return take_text(use);
}

char *take_command(const struct use *use)
{
    struct request *request = use->request;
    if (request->command_option)
        return text_format("%s cannot be combined with %s", use->name, request->command_option);
    request->command_option = use->name;
    request->plan.command = use->option->least;
    const char *job = use->second ? use->second : use->value;
    if (job && (!*job || text_starts(job, "--")))
        return text_format("%s needs a job's id, name or pid, or all, not '%s'", use->name, job);
    request->plan.job = job;
    return NULL;
}

char *take_signal(const struct use *use)
{
    use->request->plan.signal = signal_number(use->value);
    return use->request->plan.signal ? take_command(use) : use_needs(use, "a signal such as USR1 or 15");
}

char *take_nothing(const struct use *use)
{
    strings_add_format(&use->request->notes, "ignoring %s", use->name);
    return NULL;
}

char *take_warning(const struct use *use)
{
    strings_add_format(&use->request->warnings, "%s has no effect: %s", use->name, use->option->text);
    return NULL;
}

char *take_refusal(const struct use *use)
{
    return use_refuse(use, use->option->text);
}
