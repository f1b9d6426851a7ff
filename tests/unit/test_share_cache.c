/* What a node keeps of the head's software, under a clock that the test can put forward. */
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include "base/file.h"
#include "files/cache.h"
#include "files/node/share_cache.h"
#include "tests/unit/suite.h"

static char directory[] = "/tmp/test_share_cache.XXXXXX";
static time_t seconds_ahead;

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker's --wrap needs these
 * names */
time_t __real_time(time_t *now);
time_t __wrap_time(time_t *now);

time_t __wrap_time(time_t *now)
{
    return __real_time(now) + seconds_ahead;
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

static void refuse_note(enum note level, char *text)
{
    ck_abort_msg("note %d: %s", level, text);
}

static void start_cache(void)
{
    static const struct settings settings = {.start_timeout = 30000, .cache_size = 1 << 20, .verbose = true};
    ck_assert(mkdtemp(directory) && setenv("XDG_CACHE_HOME", directory, 1) == 0 && chdir(directory) == 0);
    share_cache_start(&settings, refuse_note);
}

static void remove_cache(void)
{
    free(file_remove_tree(directory));
}

/* Handed over. */
static char *only_cached_file(void)
{
    struct strings names = {0};
    char *folder = cache_path("");
    ck_assert(file_list(folder, &names) && names.count == 1);
    char *path = cache_path(names.items[0]);
    strings_free(&names);
    free(folder);
    return path;
}

static int64_t change_time(const char *path)
{
    struct stat status;
    ck_assert_int_eq(file_stat(path, &status), 0);
    return status.st_ctim.tv_sec * 1000000000 + status.st_ctim.tv_nsec;
}

/* The file system's clock moves in steps. */
static void wait_until_after(int64_t moment)
{
    ck_assert_int_eq(file_mkdir("clock", 0700), 0);
    while (change_time("clock") <= moment)
        file_chmod("clock", 0700);
}

/* Trimming removes what has the oldest ctime. */
START_TEST(a_use_renews_a_file_only_after_an_hour)
{
    struct buffer contents = {0};
    ck_assert(share_cache_put("key", reader_of("text", 4)));
    char *path = only_cached_file();
    int64_t stored = change_time(path);
    wait_until_after(stored);
    seconds_ahead = _i ? 3700 : 3500;
    ck_assert(share_cache_get("key", &contents));
    ck_assert_str_eq(buffer_text(&contents), "text");
    ck_assert_int_eq(change_time(path) > stored, _i);
    buffer_free(&contents);
    free(path);
}
END_TEST

int main(void)
{
    Suite *suite = suite_create("share_cache");
    TCase *tests = tcase_create("all");
    tcase_set_timeout(tests, 30);
    tcase_add_checked_fixture(tests, start_cache, remove_cache);
    tcase_add_loop_test(tests, a_use_renews_a_file_only_after_an_hour, 0, 2);
    suite_add_tcase(suite, tests);
    return run_suite(suite);
}
