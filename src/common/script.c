#include "common/script.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

#include "base/file.h"

struct strings script_first_line(const char *path)
{
    char line[256] = "";
    struct strings words = {0};
    struct stat status;
    bool regular = file_stat(path, &status) == 0 && S_ISREG(status.st_mode);
    int fd = regular ? file_open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC) : -1;
    if (fd >= 0)
        file_read_some(fd, path, line, sizeof line - 1);
    file_close(&fd);
    if (!text_starts(line, "#!"))
        return words;
    char *end = line + strcspn(line, "\n");
    while (strchr(" \t", end[-1]))
        end--;
    *end = '\0';
    char *rest = line + 2 + strspn(line + 2, " \t");
    if (*rest)
        strings_add(&words, strsep(&rest, " \t"));
    if (rest && *rest)
        strings_add(&words, rest + strspn(rest, " \t"));
    return words;
}

char *script_interpreter(const char *path, const char *search)
{
    struct strings line = script_first_line(path), words = {0};
    bool by_env = line.count == 2 && text_equal(text_base_name(line.items[0]), "env");
    char *interpreter = line.count && !by_env ? text_copy(line.items[0]) : NULL;
    strings_split(&words, by_env ? line.items[1] : "", " \t");
    uint32_t at = 0;
    while (at < words.count && (*words.items[at] == '-' || strchr(words.items[at], '=')))
        at++;
    if (at < words.count)
        interpreter = file_find_program(words.items[at], search ? search : "/usr/bin:/bin");
    strings_free(&words);
    strings_free(&line);
    return interpreter;
}

bool script_is_python(const char *program)
{
    const char *name = text_base_name(program);
    if (!text_starts(name, "python"))
        return false;
    /* The letters mark a build, as python3.13t is that without the global lock. */
    name += strlen("python");
    return !name[strspn(name, "0123456789.dmt")];
}
