/* The head's side of a set, with the records of honest nodes and of others. DIR is "out", beside "outside".
 */
#include <fcntl.h>
#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "files/head/fetch_plan.h"
#include "files/head/moves.h"
#include "files/wire/fetch.h"
#include "tests/unit/suite.h"

static char names[][8] = {"a", "b", "c", "a"}, home[64];
static const struct host hosts[] = {
    {.name = names[0]}, {.name = names[1]}, {.name = names[2]}, {.name = names[3]}};
static struct job job = {.id = "0123456789"};
static uint32_t nodes[] = {0, 1, 2, 3};
static struct world world = {.size = COUNT(nodes), .nodes = nodes};
static struct fetch_store store;
static struct ledger ledger;
static struct strings listing;
static uint32_t differing;

static void note_detour(enum detour detour, const char *path)
{
    (void)path;
    differing += detour == DETOUR_DIFFERS;
}

static void set_up(void)
{
    strcpy(home, "/tmp/test_fetch.XXXXXX");
    ck_assert(mkdtemp(home) && chdir(home) == 0 && mkdir("outside", 0700) == 0);
    store = fetch_store_open("out", &job, hosts, COUNT(hosts));
}

static void tear_down(void)
{
    fetch_store_close(&store, false);
    ledger_free(&ledger);
    free(file_remove_tree(home));
}

static void next_set(bool leave_folder)
{
    fetch_store_close(&store, leave_folder);
    store = fetch_store_open("out", &job, hosts, COUNT(hosts));
}

static struct buffer commit_set(void)
{
    struct buffer moves = {0};
    for (uint32_t node = 0; node < COUNT(hosts); node++)
        fetch_store_end(&store, node, true);
    ck_assert_pstr_eq(fetch_plan(&store, &ledger, &world, &moves, note_detour), NULL);
    ck_assert(private_folder_make(&store.folder, &job));
    ck_assert_pstr_eq(moves_commit(&store.folder, reader_of(moves.data, moves.size)), NULL);
    return moves;
}

/* As the storer does, down to the ledger's way through its bytes. */
static void place_set(void)
{
    struct buffer moves = commit_set(), bytes = {0};
    ck_assert_pstr_eq(moves_make(&store.folder, reader_of(moves.data, moves.size), NULL), NULL);
    fetch_plan_note_stamps(&store, &ledger);
    put_ledger_writers(&bytes, &ledger);
    for (uint32_t i = 0; i < ledger.count; i++)
        put_ledger_entry(&bytes, &ledger.entries[i]);
    ledger_free(&ledger);
    ledger = get_ledger(reader_of(bytes.data, bytes.size));
    buffer_free(&bytes);
    buffer_free(&moves);
    next_set(false);
}

/*
 * Each word is a record: "NAME>" enters, "<" leaves, "NAME@TARGET" is a link, "NAME=TEXT" a file, and
 * "NAME~TEXT" one that is not closed. "PATH!" is gone. Returns whether they were taken.
 */
static bool send_records(uint32_t node, const char *script)
{
    struct strings words = {0};
    struct buffer records = {0};
    strings_split(&words, script, " ");
    for (uint32_t i = 0; i < words.count; i++) {
        static const char signs[] = "><!@=~";
        char *rest = strpbrk(words.items[i], signs), sign = *rest;
        *rest++ = '\0';
        put_u8(&records, (uint8_t)LESSER(strchr(signs, sign) - signs, FETCH_FILE));
        if (sign != '<')
            put_string(&records, words.items[i]);
        if (sign != '<' && sign != '!')
            put_attributes(&records, (struct attributes){0644, strlen(rest), 0});
        if (sign == '@')
            put_string(&records, rest);
        if (sign == '=' || sign == '~') {
            put_u8(&records, FETCH_DATA);
            put_u64(&records, 0);
            put_bytes(&records, rest, strlen(rest));
        }
        if (sign == '=') {
            put_u8(&records, FETCH_CLOSE);
            put_u64(&records, strlen(rest));
        }
    }
    char *problem = fetch_store_write(&store, node, reader_of(records.data, records.size));
    bool taken = !problem;
    free(problem);
    buffer_free(&records);
    strings_free(&words);
    return taken;
}

static int list_entry(const char *path, const struct stat *status, int type, struct FTW *where)
{
    (void)status;
    char target[256] = "";
    struct buffer text = {0};
    if (type == FTW_SL && readlink(path, target, sizeof target - 1) > 0)
        strings_add_format(&listing, "%s@%s", path + 2, target);
    else if (type == FTW_F && file_read(path, &text, 100))
        strings_add_format(&listing, "%s=%s", path + 2, buffer_text(&text));
    else if (where->level && !text_equal(path, "./out") && !text_equal(path, "./outside"))
        strings_add_format(&listing, "%s/", path + 2);
    buffer_free(&text);
    return 0;
}

static int compare(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

/* All that there is, inside DIR or not, must be this. */
static void expect_files(const char *expected)
{
    ck_assert(nftw(".", list_entry, 8, FTW_PHYS) == 0);
    if (listing.count)
        qsort(listing.items, listing.count, sizeof *listing.items, compare);
    char *found = strings_join(&listing, " ");
    ck_assert_str_eq(found, expected);
    free(found);
    strings_free(&listing);
}

static const char *const escapes[] = {
    "../outside/x=1",
    "..> outside> x=1",
    ".> < < outside> x=1",
    "< outside> x=1",
    "d> < < x=1",
    "/proc/self/cwd/outside/x=1",
    "/proc/self/cwd/outside> x=1",
    "=1",
    "..@x",
    "../outside/x@y",
    "l@../../../../outside l/x=1",
    "l@../../../../outside l> x=1",
    "l@../../../../outside/x l=1",
    ".mpilite-abcdefabcd> moves=1 <",
    "x~1 y=2",
    "x~1 <",
};

START_TEST(names_that_lead_out_are_refused)
{
    ck_assert(!send_records(0, escapes[_i]));
    send_records(0, "later=1");
    place_set();
    expect_files("");
}
END_TEST

/*
 * In a story, "|" stands between the nodes' records and ";" ends a set. "again" begins the next attempt, and
 * "crowd" one in which node 0 has all ranks. What comes before "then" is another job's.
 */
static const struct {
    const char *story, *result;
    uint32_t differing;
} stories[] = {
    {"f=1|f=1|f=1", "out/f=1", 0},
    {"f=1|f=1|f=2", "out/f.a=1 out/f.b=1 out/f.c=2", 1},
    {"f=1|f=12|f=1", "out/f.a=1 out/f.b=12 out/f.c=1", 1},
    {"f@x|f@x|f=x", "out/f.a@x out/f.b@x out/f.c=x", 1},
    {"f> x=1 <|f=2", "out/f.b=2 out/f/ out/f/x=1", 1},
    {"f=1|f=1|f> <", "out/f.a=1 out/f.b=1 out/f/", 1},
    {"f=1 f.b=mine|f=2", "out/f.a=1 out/f.b.2=2 out/f.b=mine", 1},
    {"f=1|f=2;f.a=mine", "out/f.a.a=mine out/f.a=1 out/f.b=2", 1},
    /* Two hosts of one name, on different ports. */
    {"f=1| | |f=2", "out/f.a.2=2 out/f.a=1", 1},
    {"f=1| | |f=2; | | |f=3", "out/f.a.2=3 out/f.a=1", 1},
    /* No link is followed, and a name that is gone is only looked up. */
    {"d@../outside f@../outside/f|d> x=1 < f=2",
     "out/d.a@../outside out/d/ out/d/x=1 out/f.a@../outside/f out/f.b=2", 2},
    {"d@../outside f@../outside/f;then;d> x=1 < f=2",
     "out/d.~1~@../outside out/d/ out/d/x=1 out/f.~1~@../outside/f out/f=2", 0},
    {"f=1;then;f! ../outside! ../out/f! g=2", "out/f=1 out/g=2", 0},
    /* What the ranks never saw stays. */
    {"f=1;then;f=2;then;f=3", "out/f.~1~=1 out/f.~2~=2 out/f=3", 0},
    {"f=1;then;f=1", "out/f=1", 0},
    {"f> x=1 <;then;f=2", "out/f.~1~/ out/f.~1~/x=1 out/f=2", 0},
    {"f=1;then;f=2|f=3", "out/f.a=2 out/f.b=3 out/f.~1~=1", 1},
    {"f=1|f=2;then;f=3|f=2", "out/f.a.~1~=1 out/f.a=3 out/f.b=2", 2},
    {"d> x=1 <;then;d> y=2 <;d! d/y!", "out/d/ out/d/x=1", 0},
    /* The job's own files follow the ranks'. */
    {"f=1;f=2;again;f=3", "out/f=3", 0},
    {"d> f=1 < g=1;d/f! d! g! h=2", "out/h=2", 0},
    {"d> f=1 s> < <;d=2 d/f! d/s!", "out/d=2", 0},
    {"d> f=1 <;again;d@x d/f!", "out/d@x", 0},
    {"f=1;f> x=2 <", "out/f/ out/f/x=2", 0},
    {"f=1|f=1|f=1;f=2", "out/f.a=2 out/f.b=1 out/f.c=1", 1},
    {"f=1|f=2;f=2", "out/f=2", 1},
    {"f=1|f=2;f!", "out/f=2", 1},
    {"f=1|f=2;again;f=3|f=3", "out/f=3", 1},
    {"f=1|f=2;again;f=3", "out/f.a=3 out/f.b=2", 1},
    {"f=1;again; |f=2", "out/f=2", 0},
    {"f=1;again; |f! g=1", "out/g=1", 0},
    /* The crowded host never saw the second version. */
    {"f=1|f=2;crowd;f=3", "out/f.b=2 out/f=3", 1},
};

static void send_set(const char *script)
{
    struct strings parts = {0};
    strings_split(&parts, script, "|");
    for (uint32_t node = 0; node < parts.count; node++)
        ck_assert(text_equal(parts.items[node], " ") || send_records(node, parts.items[node]));
    strings_free(&parts);
}

static void tell_story(const char *story)
{
    struct strings steps = {0};
    strings_split(&steps, story, ";");
    for (uint32_t i = 0; i < steps.count; i++) {
        if (text_equal(steps.items[i], "then")) {
            ledger_free(&ledger);
        } else if (text_equal(steps.items[i], "again") || text_equal(steps.items[i], "crowd")) {
            job.attempt++;
            memset(nodes, 0, *steps.items[i] == 'c' ? sizeof nodes : 0);
        } else {
            send_set(steps.items[i]);
            place_set();
        }
    }
    strings_free(&steps);
}

START_TEST(each_file_gets_its_name)
{
    tell_story(stories[_i].story);
    expect_files(stories[_i].result);
    ck_assert_uint_eq(differing, stories[_i].differing);
}
END_TEST

/* The moves are made twice, as after a crash. */
START_TEST(a_removal_does_not_follow_a_link_that_took_a_directorys_place)
{
    ck_assert(mkdir("outside/sub", 0700) == 0);
    tell_story("d> sub> < <");
    send_set("d@../outside d/sub!");
    struct buffer moves = commit_set();
    for (int round = 0; round < 2; round++)
        free(moves_make(&store.folder, reader_of(moves.data, moves.size), NULL));
    next_set(false);
    expect_files("out/d@../outside outside/sub/");
    buffer_free(&moves);
}
END_TEST

static void finish_abandoned(void)
{
    struct strings found = {0};
    next_set(true);
    ck_assert(file_list("out", &found) && private_folder_finish_abandoned("out", &found));
    strings_free(&found);
}

/* The first `_i` bytes of the moves are made, as far as they are whole. */
START_TEST(moves_that_are_cut_short_are_finished)
{
    tell_story("mine=0;then;a=1 b=1 old=1");
    send_set("a=2 b=2 d> c=2 < mine=2 old!");
    struct buffer moves = commit_set();
    /* With a half move at its end, the list stops there as if its helper were killed. */
    size_t size = LESSER((size_t)_i * 20 + 1, moves.size);
    put_u8(&moves, 0);
    char *problem = moves_make(&store.folder, reader_of(moves.data, size + (size + 1 == moves.size)), NULL);
    ck_assert(problem || file_access("out/.mpilite-0123456789/moves", F_OK) < 0);
    ck_assert(file_access("out/a", F_OK) == 0 && file_access("out/b", F_OK) == 0 &&
              file_access("out/mine", F_OK) == 0);
    if (problem)
        finish_abandoned();
    else
        next_set(false);
    expect_files("out/a=2 out/b=2 out/d/ out/d/c=2 out/mine.~1~=0 out/mine=2");
    free(problem);
    buffer_free(&moves);
}
END_TEST

START_TEST(a_file_that_was_edited_before_the_moves_were_finished_stays)
{
    tell_story("f=1");
    send_set("f=2");
    struct buffer moves = commit_set();
    ck_assert(unlink("out/f") == 0 && symlink("edited", "out/f") == 0);
    finish_abandoned();
    expect_files("out/f.~1~@edited out/f=2");
    buffer_free(&moves);
}
END_TEST

START_TEST(an_abandoned_set_without_its_moves_is_kept_apart)
{
    tell_story("f=1|g=1");
    send_set("f=2");
    finish_abandoned();
    expect_files("out/f=1 out/g=1 out/mpilite-0123456789-0/ out/mpilite-0123456789-0/a/ "
                 "out/mpilite-0123456789-0/a/f=2");
}
END_TEST

/* Version 1 of the list of moves, byte for byte. */
START_TEST(moves_of_version_1_are_read)
{
    static const char stored[] = "mpilite moves 1\n\1\0\0\0\2f\0\0\0\0\31mpilite-0123456789-0/a/f\0"
                                 "\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0";
    send_set("f=1");
    int fd = file_create("out/.mpilite-0123456789/moves", O_WRONLY, 0600);
    ck_assert(file_write(fd, stored, sizeof stored - 1) && close(fd) == 0);
    finish_abandoned();
    expect_files("out/f=1");
}
END_TEST

int main(void)
{
    Suite *suite = suite_create("fetch");
    TCase *tests = tcase_create("all");
    tcase_set_timeout(tests, 60);
    tcase_add_checked_fixture(tests, set_up, tear_down);
    tcase_add_loop_test(tests, names_that_lead_out_are_refused, 0, COUNT(escapes));
    tcase_add_loop_test(tests, each_file_gets_its_name, 0, COUNT(stories));
    tcase_add_loop_test(tests, moves_that_are_cut_short_are_finished, 0, 20);
    tcase_add_test(tests, a_file_that_was_edited_before_the_moves_were_finished_stays);
    tcase_add_test(tests, an_abandoned_set_without_its_moves_is_kept_apart);
    tcase_add_test(tests, a_removal_does_not_follow_a_link_that_took_a_directorys_place);
    tcase_add_test(tests, moves_of_version_1_are_read);
    suite_add_tcase(suite, tests);
    return run_suite(suite);
}
