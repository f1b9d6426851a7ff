/*
 * The receiver of --fetch. Whatever three nodes send, nothing appears beside DIR and no partial file
 * stays.
 */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "files/head/fetch_store.h"
#include "files/wire/fetch.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static char home[] = "/dev/shm/fuzz_fetch.XXXXXX";

static void require(bool condition)
{
    if (!condition)
        abort();
}

static void remove_home(void)
{
    free(file_remove_tree(home));
}

static void differs(const char *path)
{
    require(text_starts(path, home));
}

/* Random bytes rarely make a record, so most are built from names that are likely to meet or to do harm. */
static void put_record(struct buffer *records, uint8_t choice, struct reader *input)
{
    static const char *const names[] = {"x", "y", "x.a",  "x.b", "..",
                                        ".", "",  "../x", "x/y", ".mpilite-0123456789-0.part"};
    enum fetch_record kind = choice % 8;
    if (kind > FETCH_CLOSE) {
        size_t size = get_u8(input);
        struct reader raw = get_raw(input, LESSER(size, input->size));
        put_raw(records, raw.data, raw.size);
        return;
    }
    put_u8(records, kind);
    if (kind == FETCH_ENTER || kind == FETCH_LINK || kind == FETCH_FILE)
        put_string(records, names[get_u8(input) % COUNT(names)]);
    if (kind == FETCH_LINK)
        put_string(records, names[get_u8(input) % COUNT(names)]);
    if (kind == FETCH_ENTER || kind == FETCH_FILE)
        put_u16(records, get_u16(input));
    if (kind == FETCH_FILE)
        put_u64(records, 0);
    if (kind == FETCH_DATA)
        put_bytes(records, &choice, choice >> 7);
}

static void require_only(const char *directory, const char *name)
{
    struct strings names = {0};
    require(file_list(directory, &names) && names.count <= 1 &&
            (!names.count || text_equal(names.items[0], name)));
    strings_free(&names);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static char names[][2] = {"a", "b", "a"}, *folder;
    static const struct host hosts[] = {{.name = names[0]}, {.name = names[1]}, {.name = names[2]}};
    static const struct job job = {.id = "0123456789"};
    if (!folder) {
        require(mkdtemp(home) && atexit(remove_home) == 0);
        folder = text_format("%s/out", home);
    }
    struct fetch_store *store = fetch_store_create(folder, &job, hosts, COUNT(hosts), differs);
    struct buffer records = {0};
    /* Each open directory takes a descriptor. */
    for (struct reader input = reader_of(data, LESSER(size, 512)); input.size; records.size = 0) {
        uint8_t choice = get_u8(&input);
        put_record(&records, choice, &input);
        free(fetch_store_write(store, choice / 8 % COUNT(hosts), reader_of(records.data, records.size)));
    }
    fetch_store_destroy(store);
    buffer_free(&records);
    require_only(home, "out");
    struct strings left = {0};
    file_list(folder, &left);
    for (uint32_t i = 0; i < left.count; i++)
        require(!text_starts(left.items[i], ".mpilite-0123456789"));
    strings_free(&left);
    require(!file_remove_tree(folder));
    return 0;
}
