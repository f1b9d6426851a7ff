/* The receiver of --fetch, with the records of honest nodes and of others. DIR is "out", beside "outside". */
#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "files/head/fetch_store.h"
#include "files/wire/fetch.h"
#include "tests/unit/suite.h"

static char names[][8] = {"a", "b", "c", "a"}, home[64];
static const struct host hosts[] = {
    {.name = names[0]}, {.name = names[1]}, {.name = names[2]}, {.name = names[3]}};
static const struct job job = {.id = "0123456789"};
static struct fetch_store *store;
static struct strings listing, differing;

static void differs(const char *path)
{
    strings_add(&differing, path);
}

static void set_up(void)
{
    strcpy(home, "/tmp/test_fetch.XXXXXX");
    ck_assert(mkdtemp(home) && chdir(home) == 0 && mkdir("outside", 0700) == 0);
    store = fetch_store_create("out", &job, hosts, COUNT(hosts), differs);
}

static void tear_down(void)
{
    if (store)
        fetch_store_destroy(store);
    strings_free(&differing);
    free(file_remove_tree(home));
}

/*
 * Each word is a record: "NAME>" enters, "<" leaves, "NAME@TARGET" is a link, "NAME=TEXT" a file, and
 * "NAME~TEXT" one that is not closed. Returns whether they were taken.
 */
static bool send_records(uint32_t node, const char *script)
{
    struct strings words = {0};
    struct buffer records = {0};
    strings_split(&words, script, " ");
    for (uint32_t i = 0; i < words.count; i++) {
        char *rest = strpbrk(words.items[i], "<>@=~"), sign = *rest;
        *rest++ = '\0';
        put_u8(&records, sign == '<'   ? FETCH_LEAVE
                         : sign == '>' ? FETCH_ENTER
                         : sign == '@' ? FETCH_LINK
                                       : FETCH_FILE);
        if (sign != '<')
            put_string(&records, words.items[i]);
        if (sign == '@')
            put_string(&records, rest);
        else if (sign != '<')
            put_u16(&records, 0644);
        if (sign == '=' || sign == '~') {
            put_u64(&records, strlen(rest));
            put_u8(&records, FETCH_DATA);
            put_bytes(&records, rest, strlen(rest));
        }
        if (sign == '=')
            put_u8(&records, FETCH_CLOSE);
    }
    char *problem = fetch_store_write(store, node, reader_of(records.data, records.size));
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

/* Ends the fetch. All that there is, inside DIR or not, must be this. */
static void expect_files(const char *expected)
{
    fetch_store_destroy(store);
    store = NULL;
    ck_assert(nftw(".", list_entry, 8, FTW_PHYS) == 0);
    if (listing.count)
        qsort(listing.items, listing.count, sizeof *listing.items, compare);
    char *found = strings_join(&listing, " ");
    ck_assert_str_eq(found, expected);
    free(found);
    strings_free(&listing);
}

static const struct {
    const char *script, *left;
} escapes[] = {
    {"../outside/x=1", ""},
    {"..> outside> x=1", ""},
    {".> < < outside> x=1", ""},
    {"< outside> x=1", ""},
    {"d> < < x=1", "out/d/"},
    {"/proc/self/cwd/outside/x=1", ""},
    {"/proc/self/cwd/outside> x=1", ""},
    {"=1", ""},
    {"..@x", ""},
    {"../outside/x@y", ""},
    {"l@../outside l/x=1", "out/l@../outside"},
    {".mpilite-0123456789-0.part@../outside/x y=1", ""},
    {"x~1 y=2", ""},
    {"x~1 <", ""},
};

START_TEST(names_that_lead_out_are_refused)
{
    ck_assert(!send_records(0, escapes[_i].script));
    send_records(0, "later=1");
    ck_assert(!fetch_store_end(store, 0));
    expect_files(escapes[_i].left);
}
END_TEST

START_TEST(a_link_that_a_node_sent_is_not_followed)
{
    ck_assert(send_records(0, "d@../outside f@../outside/f"));
    ck_assert(send_records(1, "d> x=1 < f=2"));
    expect_files("out/d.a@../outside out/d/ out/d/x=1 out/f.a@../outside/f out/f.b=2");
}
END_TEST

START_TEST(a_link_that_was_there_is_not_followed)
{
    ck_assert(mkdir("out", 0700) == 0 && symlink("../outside", "out/d") == 0 &&
              symlink("../outside/f", "out/f") == 0);
    ck_assert(send_records(0, "f=1"));
    ck_assert(!send_records(1, "d> x=1"));
    expect_files("out/d@../outside out/f=1");
}
END_TEST

START_TEST(a_file_that_is_cut_short_leaves_the_old_one)
{
    ck_assert(send_records(0, "f=old") && fetch_store_end(store, 0));
    ck_assert(send_records(1, "f~ne") && !fetch_store_end(store, 1));
    ck_assert(send_records(2, "d> g~1"));
    expect_files("out/d/ out/f=old");
}
END_TEST

static const struct {
    const char *scripts[COUNT(hosts)], *result;
    uint32_t differing;
} merges[] = {
    {{"f=1", "f=1", "f=1"}, "out/f=1", 0},
    {{"f=1", "f=1", "f=2"}, "out/f.a=1 out/f.b=1 out/f.c=2", 1},
    {{"f=1", "f=12", "f=1"}, "out/f.a=1 out/f.b=12 out/f.c=1", 1},
    {{"f@x", "f@x", "f=x"}, "out/f.a@x out/f.b@x out/f.c=x", 1},
    {{"f> x=1 <", "f=2"}, "out/f.b=2 out/f/ out/f/x=1", 1},
    {{"f=1", "f=1", "f> <"}, "out/f.a=1 out/f.b=1 out/f/", 1},
    {{"f=1 f.b=mine", "f=2"}, "out/f.a=1 out/f.b.2=2 out/f.b=mine", 1},
    {{"f=1", "f=2", "f.a=mine"}, "out/f.a.a=1 out/f.a.c=mine out/f.b=2", 2},
    /* Two hosts of one name, on different ports. */
    {{"f=1", "", "", "f=2"}, "out/f.a.2=1 out/f.a=2", 1},
};

START_TEST(no_host_loses_a_file_to_another)
{
    for (uint32_t node = 0; node < COUNT(hosts) && merges[_i].scripts[node]; node++)
        ck_assert(send_records(node, merges[_i].scripts[node]) && fetch_store_end(store, node));
    ck_assert_uint_eq(differing.count, merges[_i].differing);
    expect_files(merges[_i].result);
}
END_TEST

int main(void)
{
    Suite *suite = suite_create("fetch");
    TCase *tests = tcase_create("all");
    tcase_add_checked_fixture(tests, set_up, tear_down);
    tcase_add_loop_test(tests, names_that_lead_out_are_refused, 0, COUNT(escapes));
    tcase_add_test(tests, a_link_that_a_node_sent_is_not_followed);
    tcase_add_test(tests, a_link_that_was_there_is_not_followed);
    tcase_add_test(tests, a_file_that_is_cut_short_leaves_the_old_one);
    tcase_add_loop_test(tests, no_host_loses_a_file_to_another, 0, COUNT(merges));
    suite_add_tcase(suite, tests);
    return run_suite(suite);
}
