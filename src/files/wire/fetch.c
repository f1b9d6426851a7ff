#include "files/wire/fetch.h"

#include <string.h>

#include "mpilite.h"

/* What follows the prefix and a job's id, or NULL. */
static const char *after_id(const char *name, const char *prefix)
{
    const char *id = text_starts(name, prefix) ? name + strlen(prefix) : "";
    return strspn(id, "0123456789abcdef") == JOB_ID_SIZE ? id + JOB_ID_SIZE : NULL;
}

bool is_private_folder(const char *name)
{
    return after_id(name, PRIVATE_PREFIX);
}

/* A set that is kept apart has the attempt's number after the id. */
bool is_result_folder(const char *name)
{
    const char *rest = after_id(name, RESULTS_PREFIX);
    return text_equal(name, SHIPPED_RESULTS) || (rest && !rest[strspn(rest, "-0123456789")]);
}
