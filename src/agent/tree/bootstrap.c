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
#include "common/task.h"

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
    char *type, *path;
    struct reader bytes; /* empty until all have arrived */
    struct buffer arriving;
    int error;
    struct task loading;
    struct binary *next;
} * binaries;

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

static struct binary *find(const char *type)
{
    struct binary *binary = binaries;
    while (binary && !text_equal(binary->type, type))
        binary = binary->next;
    return binary;
}

static struct binary *add(const char *type, char *path)
{
    struct binary *binary = mem_new(1, sizeof *binary);
    *binary = (struct binary){text_copy(type), path, .next = binaries};
    return binaries = binary;
}

/* Sends the bytes in pieces, or an errno as the tag of a frame. */
static void load(void *context)
{
    enum { MOST_BYTES = 256 << 20, PIECE = 1 << 20 };
    const struct binary *binary = context;
    struct buffer bytes = {0};
    bool read = (text_equal(binary->type, own_type()) &&
                 file_read_as(PROC_OWN_FILE, binary->path, &bytes, MOST_BYTES)) ||
                (!bytes.size && file_read(binary->path, &bytes, MOST_BYTES));
    /* A 32-bit system on a 64-bit kernel gives the kernel's name. Our own file fits a node that is like this
     * one. */
    struct utsname system;
    if (!read && errno == ENOENT && uname(&system) == 0 && text_equal(cpu_type(system.machine), binary->type))
        read = file_read_as(PROC_OWN_FILE, binary->path, &bytes, MOST_BYTES);
    if (!read)
        task_post((uint32_t)errno, NULL);
    for (struct reader rest = reader_of(bytes.data, bytes.size); read && rest.size;)
        task_send(&(struct frame){MSG_HELPER, .body = get_raw(&rest, LESSER(rest.size, PIECE))});
}

static void take_piece(void *context, struct frame *frame)
{
    struct binary *binary = context;
    binary->error = (int)frame->tag;
    put_raw(&binary->arriving, frame->body.data, frame->body.size);
}

static void loaded(void *context, const struct task_end *end)
{
    struct binary *binary = context;
    if (!binary->error)
        binary->error = end->outcome != TASK_DONE ? EINTR : binary->arriving.size ? 0 : ENOEXEC;
    binary->bytes = reader_of(binary->arriving.data, binary->arriving.size);
}

void bootstrap_adopt(const char *path)
{
    /* A mapping keeps the bytes without taking memory of our own. */
    int fd = file_open(path, O_RDONLY | O_CLOEXEC);
    struct stat status;
    void *bytes = fd >= 0 && fstat(fd, &status) == 0
                      ? mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_PRIVATE, fd, 0)
                      : MAP_FAILED;
    file_close(&fd);
    if (bytes != MAP_FAILED)
        add(own_type(), text_copy(path))->bytes = reader_of(bytes, (size_t)status.st_size);
    char *directory = text_sibling(path, "");
    if (text_starts(text_base_name(path), "mpilite") && strstr(directory, "-binary/") &&
        file_unlink(path) == 0)
        file_rmdir(directory);
    free(directory);
}

static struct binary *start_loading(const struct job *job, const char *type)
{
    int directory = (int)(text_base_name(job->binary) - job->binary);
    struct binary *binary =
        add(type, text_equal(type, own_type()) ? text_copy(job->binary)
                                               : text_format("%.*smpilite.%s", directory, job->binary, type));
    if (strchr(type, '/'))
        binary->error = EINVAL;
    else if (!task_start(&binary->loading, &(struct task_plan){load, take_piece, loaded, .context = binary}))
        binary->error = errno;
    return binary;
}

struct reader bootstrap_binary(const struct job *job, const char *machine, char **error)
{
    const struct binary *binary = find(cpu_type(machine));
    if (!binary)
        binary = start_loading(job, cpu_type(machine));
    if (!binary->error)
        return binary->bytes;
    *error = text_format("it is %s and this mpilite is %s, and there is none to send: %s: %s", machine,
                         own_type(), binary->path, strerror(binary->error));
    return (struct reader){"", 0, true};
}

const char *bootstrap_stuck_on(const char *machine)
{
    const struct binary *binary = find(cpu_type(machine));
    return binary ? task_stuck_on(&binary->loading) : NULL;
}

void bootstrap_cancel(void)
{
    for (struct binary *binary = binaries; binary; binary = binary->next)
        task_stop(&binary->loading);
}
