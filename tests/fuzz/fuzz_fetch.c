/* The head's side of a set. Whatever three nodes send, nothing appears beside DIR and no private folder
 * stays. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "files/head/fetch_plan.h"
#include "files/head/moves.h"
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

static void note_detour(enum detour detour, const char *path)
{
    (void)detour;
    require(text_starts(path, home));
}

/* The head's side of a set. Whatever three nodes send, nothing appears beside DIR and no private folder
 * stays. */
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
    if (kind != FETCH_LEAVE && kind < FETCH_DATA)
        put_string(records, names[get_u8(input) % COUNT(names)]);
    if (kind == FETCH_ENTER || kind == FETCH_LINK || kind == FETCH_FILE)
        put_attributes(records, (struct attributes){.mode = get_u16(input)});
    if (kind == FETCH_LINK)
        put_string(records, names[get_u8(input) % COUNT(names)]);
    if (kind >= FETCH_DATA)
        put_u64(records, choice >> 6);
    if (kind == FETCH_DATA)
        put_bytes(records, &choice, choice >> 7);
}

static void place_set(struct fetch_store *store, struct ledger *ledger)
{
    static uint32_t nodes[] = {0, 1, 2};
    struct buffer moves = {0};
    for (uint32_t node = 0; node < store->node_count; node++)
        fetch_store_end(store, node, true);
    char *problem =
        fetch_plan(store, ledger, &(struct world){.size = COUNT(nodes), .nodes = nodes}, &moves, note_detour);
    struct reader list = reader_of(moves.data, moves.size);
    require(private_folder_make(&store->folder, store->job));
    problem = problem ? problem : moves_commit(&store->folder, list);
    problem = problem ? problem : moves_make(&store->folder, list, NULL);
    if (problem)
        complain("%s", problem);
    require(!problem);
    fetch_plan_note_stamps(store, ledger);
    fetch_store_close(store, false);
    buffer_free(&moves);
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
    struct job job = {.id = "0123456789"};
    struct ledger ledger = {0};
    if (!folder) {
        require(mkdtemp(home) && atexit(remove_home) == 0);
        folder = text_format("%s/out", home);
    }
    struct fetch_store store = fetch_store_open(folder, &job, hosts, COUNT(hosts));
    struct buffer records = {0};
    /* Each open directory takes a descriptor. */
    for (struct reader input = reader_of(data, LESSER(size, 512)); input.size; records.size = 0) {
        uint8_t choice = get_u8(&input);
        /* Two of the choices end a set, and one of those an attempt. */
        if (choice >= UINT8_MAX - 1) {
            place_set(&store, &ledger);
            job.attempt += choice == UINT8_MAX;
            store = fetch_store_open(folder, &job, hosts, COUNT(hosts));
            continue;
        }
        put_record(&records, choice, &input);
        free(fetch_store_write(&store, choice / 8 % COUNT(hosts), reader_of(records.data, records.size)));
    }
    place_set(&store, &ledger);
    ledger_free(&ledger);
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
