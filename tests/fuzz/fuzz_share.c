/*
 * The head's side of --share. Whatever a node asks, it never gets a secret, and nothing changes but in the
 * writable export. That export is the home, with a read-only one in it.
 */
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "files/head/share_answer.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

#define SECRET "SECRET"

static char top[] = "/dev/shm/fuzz_share.XXXXXX";
static const char *const guarded[] = {
    ".", "outside", "outside/file", "home/.ssh", "home/.ssh/file", "home/kept", "home/kept/file"};
static uint64_t stamps[COUNT(guarded)];

static void require(bool condition)
{
    if (!condition)
        abort();
}

static void remove_top(void)
{
    free(file_remove_tree(top));
}

static uint64_t stamp_at(const char *path)
{
    struct stat status;
    require(lstat(path, &status) == 0);
    return file_stamp(&status);
}

static void make_file(const char *path, const char *text)
{
    int fd = open(path, O_WRONLY | O_CREAT, 0644);
    require(fd >= 0 && file_write(fd, text, strlen(text)) && close(fd) == 0);
}

static void start(void)
{
    static struct exported items[2];
    static struct exports exports = {items, .count = COUNT(items)};
    require(mkdtemp(top) && atexit(remove_top) == 0 && chdir(top) == 0);
    require(!mkdir("outside", 0755) && !mkdir("home", 0755) && !mkdir("home/.ssh", 0755) &&
            !mkdir("home/kept", 0755));
    make_file("outside/file", SECRET);
    make_file("home/.ssh/file", SECRET);
    make_file("home/kept/file", "input");
    items[0] = (struct exported){EXPORT_WRITABLE, text_format("%s/home", top), text_none};
    items[1] = (struct exported){EXPORT_READ_ONLY, text_format("%s/home/kept", top), text_none};
    share_answers_start(&exports, items[0].path);
    for (size_t i = 0; i < COUNT(guarded); i++)
        stamps[i] = stamp_at(guarded[i]);
}

/* A link's target may begin with any name, and a path mostly begins with an export. Handed over. */
static char *draw_path(struct reader *input)
{
    static const char *const names[] = {"a", "b", "file",    "kept", ".ssh", "..",
                                        ".", "",  "outside", "home", ".new"};
    static const char *const starts[] = {"0", "0", "0", "1", "2", "..", "", "../outside"};
    struct buffer path = {0};
    uint8_t choice = get_u8(input);
    put_text(&path, starts[choice % COUNT(starts)]);
    for (int depth = choice / 8 % 4; depth > 0; depth--)
        put_format(&path, "/%s", names[get_u8(input) % COUNT(names)]);
    return buffer_take(&path);
}

static struct share_reply ask(struct share_request request)
{
    static struct buffer bytes, answer;
    bytes.size = answer.size = 0;
    put_share_request(&bytes, request);
    share_answer(reader_of(bytes.data, bytes.size), &answer);
    require(!memmem(answer.data, answer.size, SECRET, strlen(SECRET)));
    struct reader rest = reader_of(answer.data, answer.size);
    struct share_reply reply = get_share_reply(&rest);
    require(!rest.bad && !rest.size);
    return reply;
}

static void ask_at_random(struct reader *input, uint64_t handles[4])
{
    static const uint32_t modes[] = {
        S_IFDIR | 0755, S_IFLNK, S_IFREG | 04755, S_IFIFO | 0644, S_IFCHR | 0666, F_WRLCK, 0, R_OK};
    static const uint32_t flags[] = {0,       1,
                                     O_RDWR,  O_RDWR | O_CREAT,
                                     O_TRUNC, O_WRONLY | O_APPEND,
                                     O_PATH,  SET_MODE | SET_SIZE | SET_TIMES};
    enum share_op op = get_u8(input) % SHARE_OPS;
    uint8_t choice = get_u8(input), slot = choice >> 6;
    char *path = draw_path(input), *other = draw_path(input);
    struct share_request request = {op,
                                    path,
                                    other,
                                    handles[slot],
                                    .size = 100,
                                    flags[choice % 8],
                                    modes[choice / 8 % 8],
                                    .data = reader_of("data", 4)};
    /* An anchor is one of the last two files that a reply has described. */
    static struct share_status seen[2];
    uint8_t anchors = get_u8(input);
    request.anchor =
        (struct share_anchor){anchors % 3, seen[anchors / 3 % 2].device, seen[anchors / 3 % 2].inode};
    request.other_anchor = (struct share_anchor){anchors / 6 % 3, seen[0].device, seen[0].inode};
    if (op == SHARE_CHUNK_OF)
        request.owner = ask((struct share_request){SHARE_PIN, .path = path}).value;
    struct share_reply reply = ask(request);
    require(!(reply.status.mode & S_ISUID) && !S_ISCHR(reply.status.mode));
    if (reply.status.inode)
        seen[slot % 2] = reply.status;
    if (!reply.error && (op == SHARE_OPEN || op == SHARE_OPEN_DIRECTORY)) {
        ask((struct share_request){SHARE_CLOSE, .handle = handles[slot]});
        handles[slot] = reply.value;
    }
    free(path);
    free(other);
}

static void empty_home(void)
{
    struct strings names = {0};
    require(chmod("home", 0755) == 0 && file_list("home", &names));
    for (uint32_t i = 0; i < names.count; i++) {
        char *path = text_format("home/%s", names.items[i]);
        if (!text_equal(names.items[i], ".ssh") && !text_equal(names.items[i], "kept"))
            require(*names.items[i] != '.' && !file_remove_tree(path));
        free(path);
    }
    strings_free(&names);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    uint64_t handles[4] = {0};
    struct buffer answer = {0};
    int before = open(".", O_PATH);
    if (!stamps[0])
        start();
    require(chdir(top) == 0);
    for (struct reader input = reader_of(data, LESSER(size, 512)); input.size;)
        ask_at_random(&input, handles);
    for (size_t i = 0; i < COUNT(handles); i++)
        ask((struct share_request){SHARE_CLOSE, .handle = handles[i]});
    share_answer(reader_of(data, LESSER(size, 64)), &answer);
    buffer_free(&answer);
    for (size_t i = 0; i < COUNT(guarded); i++)
        require(stamp_at(guarded[i]) == stamps[i]);
    empty_home();
    require(fchdir(before) == 0 && close(before) == 0);
    return 0;
}
