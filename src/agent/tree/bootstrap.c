#include "agent/tree/bootstrap.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/file.h"
#include "base/proc.h"
#include "common/scratch.h"

static void put_quoted(struct buffer *script, const char *text)
{
    put_u8(script, '\'');
    for (; *text; text++)
        if (*text == '\'')
            put_text(script, "'\\''");
        else
            put_u8(script, (uint8_t)*text);
    put_u8(script, '\'');
}

/*
 * The shell reads ahead, and so may `head`, so each side waits for the other's mark before it goes on.
 * A place is tried by running a file from it and by filling that file, for it may be noexec or full.
 * The trap uses exec, for a shell that is leaving because it cannot fork.
 */
static const char receive_script[] =
    /* A shell that lacks the descriptors to redirect stops here, and not halfway with its stdio mangled. */
    ": </dev/null >/dev/null 2>&1 || exit; "
    "echo \"" MARK MARK_NEED "$(uname -m)\"; read -r n || exit; d=; "
    "trap '[ -z \"$d\" ] || exec rm -rf \"$d\"' EXIT; trap 'exit 1' HUP INT TERM PIPE; "
    "for p in \"$TMPDIR\" /tmp /var/tmp /dev/shm \"$HOME\"; do "
    "[ -n \"$p\" ] && mkdir -m 700 \"$p/$name\" 2>/dev/null || continue; d=$p/$name; m=$d/mpilite; "
    "{ echo exit >\"$m\" && chmod 700 \"$m\" && \"$m\" && head -c \"$n\" /dev/zero >\"$m\"; } 2>/dev/null && "
    "break; "
    "rm -rf \"$d\"; d=; done; "
    "[ -n \"$d\" ] || { echo '" MARK MARK_NO_ROOM "'; "
    "echo 'mpilite is not installed, and no temporary directory can hold and run it' >&2; "
    "exit 1; }; "
    "echo '" MARK MARK_READY "'; head -c \"$n\" >\"$m\"; "
    "[ $(($(wc -c <\"$m\"))) = \"$n\" ] || { echo '" MARK MARK_BAD_COPY "'; "
    "echo 'the copy of mpilite was cut short' >&2; exit 1; }; "
    "fits \"$m\" && exec \"$m\" --agent sent; "
    "echo '" MARK MARK_BAD_COPY
    "'; echo \"the copy of mpilite does not run on this $(uname -m) host\" >&2; exit 1";

void bootstrap_script(const struct job *job, uint32_t node, struct buffer *script)
{
    static const char *const public[] = {"/tmp/", "/var/tmp/", "/dev/shm/"};
    put_text(script,
             "{ echo '" MARK MARK_SHELL "'; "
             "fits() { [ \"$(\"$1\" --agent identity </dev/null 2>/dev/null)\" = '" IDENTITY "' ]; }; m=");
    put_quoted(script, job->binary);
    put_text(script, "; ");
    /* Anyone can put a file in these directories, so only one that the user owns is run. */
    for (size_t i = 0; i < COUNT(public); i++)
        if (text_starts(job->binary, public[i]))
            put_text(script, "[ -O \"$m\" ] && ");
    put_text(script, "fits \"$m\" && exec \"$m\" --agent; fits mpilite && exec mpilite --agent; ");
    put_format(script, "name=" SCRATCH_PREFIX "%s-%u-%u-binary; %s; }\n", job->id, job->attempt, node,
               receive_script);
}

static struct binary {
    char *type;
    struct reader bytes;
} * binaries;
static size_t binary_count;

static const char *cpu_type(const char *machine)
{
    return text_starts(machine, "armv") ? "armhf" : text_equal(machine, "arm64") ? "aarch64" : machine;
}

static const char *own_type(void)
{
#if defined(__x86_64__)
    return "x86_64";
#elif defined(__aarch64__)
    return "aarch64";
#elif defined(__arm__)
    return "armhf";
#else
    static struct utsname system;
    uname(&system);
    return system.machine;
#endif
}

static bool load(const char *type, const char *path)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    struct stat status;
    void *bytes = fd >= 0 && fstat(fd, &status) == 0
                      ? mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_PRIVATE, fd, 0)
                      : MAP_FAILED;
    file_close(&fd);
    if (bytes != MAP_FAILED)
        *APPEND(binaries, binary_count) =
            (struct binary){text_copy(type), reader_of(bytes, (size_t)status.st_size)};
    return bytes != MAP_FAILED;
}

void bootstrap_adopt(const char *path)
{
    load(own_type(), path);
    char *directory = mem_copy(path, (size_t)(text_base_name(path) - path));
    if (text_starts(text_base_name(path), "mpilite") && strstr(directory, "-binary/") && unlink(path) == 0)
        rmdir(directory);
    free(directory);
}

struct reader bootstrap_binary(const struct job *job, const char *machine, char **error)
{
    const char *type = cpu_type(machine);
    for (size_t i = 0; i < binary_count; i++)
        if (text_equal(binaries[i].type, type))
            return binaries[i].bytes;
    bool own = text_equal(type, own_type());
    char *path = own ? text_copy(job->binary)
                     : text_format("%.*smpilite.%s", (int)(text_base_name(job->binary) - job->binary),
                                   job->binary, type);
    bool loaded = !strchr(type, '/') && ((own && load(type, PROC_OWN_FILE)) || load(type, path));
    if (!loaded)
        *error = text_format("it is %s and this mpilite is %s, and there is none to send: %s: %s", machine,
                             own_type(), path, strerror(errno));
    free(path);
    return loaded ? binaries[binary_count - 1].bytes : (struct reader){"", 0, true};
}
