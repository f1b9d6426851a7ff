#include "common/wrapper.h"

#include <ctype.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

#include "base/file.h"
#include "common/script.h"

enum { LARGEST_SCRIPT = 64 << 10, MOST_FILES = 32 };

enum kind {
    OTHER,
    SHELL,   /* its next word may be a script */
    PREFIX,  /* any of its words may be a program */
    BUILTIN, /* none is */
    LOADER,  /* it brings in text that cannot be seen */
};

static const char *const names[] = {
    [SHELL] = " sh bash dash ash ksh zsh ",
    [PREFIX] = " exec command if then else elif do while until ! { env nice nohup time timeout stdbuf ionice "
               "chrt taskset numactl setarch strace ltrace perf valgrind gdb ",
    [BUILTIN] =
        " [ [[ } : case cd done echo esac exit export fi for local printf read readonly return set shift "
        "test trap true ulimit umask unset wait ",
    [LOADER] = " . source eval module ml conda spack ",
};

/* A wrapper that sets one of these chooses another library, or has an opinion on what fast start skips. */
static const char *const settings[] = {"OMPI_MCA_", "OPAL_", "UCX_",       "FI_",  "PSM",
                                       "I_MPI_",    "PATH=", "LD_PRELOAD", "HOME="};

struct reading {
    struct wrapper wrapper;
    const char *search; /* PATH */
};

static enum kind kind_of(const char *word)
{
    char *key = text_format(" %s ", text_base_name(word));
    enum kind kind = LOADER;
    while (kind != OTHER && !strstr(names[kind], key))
        kind--;
    free(key);
    return kind;
}

bool wrapper_is_shell(const char *program)
{
    return kind_of(program) == SHELL;
}

/* Whether the first line is that of a shell script: #! and a shell, or no #! and no NUL. */
static bool is_for_shell(const char *start, size_t size)
{
    size_t length = strcspn(start, "\n");
    if (!text_starts(start, "#!"))
        return start[length] || length == size;
    struct strings words = {0};
    char *line = mem_copy(start + 2, length - 2);
    strings_split(&words, line, " \t\r");
    bool shell =
        words.count && kind_of(words.items[words.count > 1 && kind_of(words.items[0]) == PREFIX]) == SHELL;
    strings_free(&words);
    free(line);
    return shell;
}

/* The text of a shell script, or NULL for any other file. Handed over. */
static char *read_script(struct reading *reading, const char *path)
{
    char start[128] = "";
    struct stat status;
    struct buffer text = {0};
    bool regular = file_stat(path, &status) == 0 && S_ISREG(status.st_mode);
    int fd = regular ? file_open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC) : -1;
    ssize_t got = fd < 0 ? 0 : file_read_some(fd, path, start, sizeof start - 1);
    bool script = got > 0 && is_for_shell(start, (size_t)got);
    if (script)
        put_raw(&text, start, (size_t)got);
    if (script && !file_read_fd(fd, &text, LARGEST_SCRIPT))
        reading->wrapper.doubt = "more than can be read";
    file_close(&fd);
    return script ? buffer_take(&text) : NULL;
}

/* $(dirname "$0")/app and $HERE/app most often name a file beside the script. Handed over, or NULL. */
static char *find_program(const struct reading *reading, const char *word, const char *script)
{
    char *path = strchr(word, '$') ? NULL : file_find_program(word, reading->search);
    if (path || !script || !strchr(word, '/'))
        return path;
    char *beside = text_sibling(script, text_base_name(word));
    path = file_find_program(beside, "");
    free(beside);
    return path;
}

static void read_commands(struct reading *reading, const char *text, const char *script);

/* Returns whether the file is a shell script, which may pass its arguments on. */
static bool read_if_script(struct reading *reading, const char *path)
{
    /* Such a script is a shim, as of pyenv, and stands for the interpreter. */
    char *text = script_is_python(path) ? NULL : read_script(reading, path);
    bool script = text;
    if (script && !strings_have(&reading->wrapper.scripts, path)) {
        strings_add(&reading->wrapper.scripts, path);
        read_commands(reading, text, path);
    }
    free(text);
    return script;
}

static void add_program(struct reading *reading, const char *path, char *const *words)
{
    struct wrapped program = {text_copy(path), {0}};
    while (*words)
        strings_add(&program.argv, *words++);
    *APPEND(reading->wrapper.programs, reading->wrapper.count) = program;
}

/* One simple command. */
static void read_words(struct reading *reading, char *const *words, const char *script)
{
    enum kind before = OTHER;
    for (; words && *words && **words != '#'; words++) {
        if (**words == '-' || strchr(*words, '=') || isdigit((unsigned char)**words))
            continue;
        enum kind kind = kind_of(*words);
        bool too_many = reading->wrapper.count + reading->wrapper.scripts.count >= MOST_FILES;
        if (too_many || kind == LOADER)
            reading->wrapper.doubt = too_many ? "more than can be read" : "commands from elsewhere";
        if (kind == LOADER && !too_many && words[1])
            read_if_script(reading, words[1]);
        if (too_many || kind >= BUILTIN)
            return;
        bool passes_on = kind != OTHER || (before == SHELL && read_if_script(reading, *words));
        char *path = passes_on ? NULL : find_program(reading, *words, script);
        passes_on |= path ? read_if_script(reading, path) : before != OTHER;
        if (path && !passes_on)
            add_program(reading, path, words);
        free(path);
        if (!passes_on)
            return;
        before = kind == SHELL ? SHELL : PREFIX;
    }
}

static void read_commands(struct reading *reading, const char *text, const char *script)
{
    struct strings lines = {0};
    strings_split(&lines, text, "\n");
    for (uint32_t i = 0; i < lines.count; i++) {
        struct strings commands = {0};
        if (lines.items[i][strspn(lines.items[i], " \t")] == '#')
            continue;
        if (script)
            put_format(&reading->wrapper.text, "\n%s", lines.items[i]);
        strings_split(&commands, lines.items[i], ";|&()`");
        for (uint32_t c = 0; c < commands.count; c++) {
            struct strings words = {0};
            strings_split(&words, commands.items[c], " \t\r\"'\\");
            read_words(reading, words.items, script);
            strings_free(&words);
        }
        strings_free(&commands);
    }
    strings_free(&lines);
}

struct wrapper wrapper_read(const char *path, const struct strings *argv, const struct strings *env)
{
    const char *search = strings_value(env, "PATH");
    struct reading reading = {.search = search ? search : "/usr/bin:/bin"};
    struct strings words = {0};
    strings_add(&words, path);
    for (uint32_t i = 1; i < argv->count; i++)
        strings_add(&words, argv->items[i]);
    char *line = strings_join(&words, " ");
    put_text(&reading.wrapper.text, line);
    enum kind kind = kind_of(path);
    if (kind == SHELL || kind == PREFIX || read_if_script(&reading, path))
        read_commands(&reading, line, NULL);
    for (size_t i = 0; i < COUNT(settings) && reading.wrapper.count; i++)
        if (strstr(buffer_text(&reading.wrapper.text), settings[i]))
            reading.wrapper.doubt = settings[i];
    free(line);
    strings_free(&words);
    return reading.wrapper;
}

void wrapper_free(struct wrapper *wrapper)
{
    for (size_t i = 0; i < wrapper->count; i++) {
        free(wrapper->programs[i].path);
        strings_free(&wrapper->programs[i].argv);
    }
    free(wrapper->programs);
    strings_free(&wrapper->scripts);
    buffer_free(&wrapper->text);
}
