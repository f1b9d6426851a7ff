#include "files/node/stand_in.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "files/node.h"
#include "files/node/loader.h"

enum { LARGEST_STAND_IN = 1 << 20 };

char *stand_in_elf_path(const char *path)
{
    const char *name = text_base_name(path);
    return text_format("%.*s.%s.elf", (int)(name - path), path, name);
}

bool replace_shipped_file(const char *path, struct reader contents, mode_t mode)
{
    WAITING_FOR(path);
    file_unlink(path);
    int fd = file_create(path, O_WRONLY | O_EXCL | O_CLOEXEC, 0500);
    bool written = fd >= 0 && file_write(fd, contents.data, contents.size) && fchmod(fd, mode) == 0;
    file_close(&fd);
    return written;
}

bool stand_in_make(const char *path, const struct strings *command, bool takes_argv0)
{
    struct buffer contents = {0};
    char *elf = stand_in_elf_path(path);
    put_format(&contents, "#!/proc/%d/exe " STAND_IN_OPTION "\n", getpid());
    put_strings(&contents, command);
    put_string(&contents, elf);
    put_u8(&contents, takes_argv0);
    bool made = file_rename(path, elf) == 0 &&
                replace_shipped_file(path, reader_of(contents.data, contents.size), 0555);
    buffer_free(&contents);
    free(elf);
    return made;
}

/* A loader without --argv0 names the program by the path that it loads, so that must lie beside the name. */
static void add_program(struct strings *command, const char *name, const char *elf, bool takes_argv0)
{
    char *beside = takes_argv0 ? NULL : stand_in_elf_path(name);
    if (takes_argv0) {
        strings_add(command, SHIP_ARGV0);
        strings_add(command, name);
    }
    strings_add(command, beside && strchr(beside, '/') && file_access(beside, F_OK) == 0 ? beside : elf);
    free(beside);
}

int stand_in_main(char **argv)
{
    struct buffer contents = {0};
    file_read(argv[0], &contents, LARGEST_STAND_IN);
    struct reader reader = reader_of(buffer_text(&contents), contents.size);
    get_raw(&reader, strcspn(reader.data, "\n") + 1);
    struct strings command = get_strings(&reader);
    const char *elf = get_string(&reader), *own = text_variable("LD_LIBRARY_PATH");
    bool takes_argv0 = get_u8(&reader);
    errno = ENOEXEC;
    if (!reader.bad && command.count > LOADER_LIBRARY_PATH) {
        /* The option replaces the variable, by which the program may open libraries of the node. */
        char *shipped = command.items[LOADER_LIBRARY_PATH];
        command.items[LOADER_LIBRARY_PATH] = text_format("%s%s%s", shipped, own ? ":" : "", own ? own : "");
        free(shipped);
        add_program(&command, argv[0], elf, takes_argv0);
        for (char **word = argv + 1; *word; word++)
            strings_add(&command, *word);
        execv(command.items[0], command.items + 1);
    }
    complain("cannot run %s: %s", argv[0], strerror(errno));
    strings_free(&command);
    buffer_free(&contents);
    return STATUS_CANNOT_RUN;
}
