/* The ELF reader and the loader's search rules, on files put together byte by byte and on the system's
 * programs. */
#include <elf.h>
#include <fcntl.h>
#include <limits.h>
#include <sys/stat.h>

#include "base/libraries.h"
#include "base/pattern.h"
#include "tests/unit/plan_cases.h"

enum { BASE = 0x10000, SEGMENTS = 3, MOST_FILES = 5 };

/* Lists are joined by blanks. */
struct recipe {
    const char *path, *needed, *rpath, *runpath, *soname;
    bool narrow, big_endian;
    uint16_t machine;
    uint32_t flags;
};

static void put_field(struct buffer *file, const struct recipe *recipe, uint64_t value, size_t size)
{
    for (size_t i = 0; i < size; i++)
        put_u8(file, (uint8_t)(value >> 8 * (recipe->big_endian ? size - 1 - i : i)));
}

static void put_word(struct buffer *file, const struct recipe *recipe, uint64_t value)
{
    put_field(file, recipe, value, recipe->narrow ? 4 : 8);
}

static void put_segment(struct buffer *file, const struct recipe *recipe, uint32_t type, size_t at,
                        size_t size)
{
    put_field(file, recipe, type, 4);
    put_field(file, recipe, 0, recipe->narrow ? 0 : 4);
    const uint64_t words[] = {at, BASE + at, 0, size, size};
    for (size_t i = 0; i < COUNT(words); i++)
        put_word(file, recipe, words[i]);
    put_field(file, recipe, 0, 8);
}

static void put_names(struct buffer *dynamic, struct buffer *strings, const struct recipe *recipe,
                      uint64_t tag, const char *list)
{
    struct strings names = {0};
    strings_split(&names, list ? list : "", " ");
    for (uint32_t i = 0; i < names.count; i++) {
        put_word(dynamic, recipe, tag);
        put_word(dynamic, recipe, strings->size);
        put_raw(strings, names.items[i], strlen(names.items[i]) + 1);
    }
    strings_free(&names);
}

/* The header, the segments' table, the strings, of which the first is the interpreter, and the entries. */
static struct buffer build(const struct recipe *recipe)
{
    static const char interpreter[] = "loader/ld.so";
    size_t header = recipe->narrow ? sizeof(Elf32_Ehdr) : sizeof(Elf64_Ehdr);
    size_t entry = recipe->narrow ? sizeof(Elf32_Phdr) : sizeof(Elf64_Phdr), at = header + SEGMENTS * entry;
    struct buffer file = {0}, dynamic = {0}, strings = {0};
    put_raw(&strings, interpreter, sizeof interpreter);
    put_names(&dynamic, &strings, recipe, DT_NEEDED, recipe->needed);
    put_names(&dynamic, &strings, recipe, DT_RPATH, recipe->rpath);
    put_names(&dynamic, &strings, recipe, DT_RUNPATH, recipe->runpath);
    put_names(&dynamic, &strings, recipe, DT_SONAME, recipe->soname);
    const uint64_t rest[] = {DT_STRTAB,  BASE + at,     DT_STRSZ, strings.size,
                             DT_FLAGS_1, recipe->flags, DT_NULL};
    for (size_t i = 0; i < COUNT(rest); i++)
        put_word(&dynamic, recipe, rest[i]);

    char identity[EI_NIDENT] = ELFMAG;
    identity[EI_CLASS] = recipe->narrow ? ELFCLASS32 : ELFCLASS64;
    identity[EI_DATA] = recipe->big_endian ? ELFDATA2MSB : ELFDATA2LSB;
    put_raw(&file, identity, sizeof identity);
    put_field(&file, recipe, ET_DYN, 2);
    put_field(&file, recipe, recipe->machine, 2);
    put_field(&file, recipe, EV_CURRENT, 4);
    put_word(&file, recipe, 0);
    put_word(&file, recipe, header);
    put_word(&file, recipe, 0);
    put_field(&file, recipe, 0, 4);
    put_field(&file, recipe, header, 2);
    put_field(&file, recipe, entry, 2);
    put_field(&file, recipe, SEGMENTS, 2);
    put_field(&file, recipe, 0, 6);
    put_segment(&file, recipe, PT_LOAD, 0, at + strings.size + dynamic.size);
    put_segment(&file, recipe, PT_INTERP, at, sizeof interpreter);
    put_segment(&file, recipe, PT_DYNAMIC, at + strings.size, dynamic.size);
    put_raw(&file, strings.data, strings.size);
    put_raw(&file, dynamic.data, dynamic.size);
    buffer_free(&strings);
    buffer_free(&dynamic);
    return file;
}

static void install(const struct recipe *recipe)
{
    char *directory = mem_copy(recipe->path, (size_t)(text_base_name(recipe->path) - recipe->path));
    mkdir(directory, 0700);
    struct buffer file = build(recipe);
    write_file(recipe->path, file.data, file.size);
    buffer_free(&file);
    free(directory);
}

static bool read_bytes(const char *bytes, size_t size, struct elf *elf)
{
    write_file("file", bytes, size);
    int fd = open("file", O_RDONLY);
    bool read = elf_read(fd, elf);
    close(fd);
    return read;
}

static struct recipe sample(int kind)
{
    return (struct recipe){"", "liba.so libb.so", "r", "u", "s", kind & 1, kind & 2, EM_PPC, DF_1_NODEFLIB};
}

START_TEST(reads_each_size_and_byte_order)
{
    struct recipe recipe = sample(_i);
    struct buffer file = build(&recipe);
    struct elf elf;
    ck_assert(read_bytes(file.data, file.size, &elf));
    ck_assert(elf.wide == !recipe.narrow && elf.big_endian == recipe.big_endian && elf.machine == EM_PPC);
    ck_assert(elf.needed.count == 2 && elf.no_default_directories);
    char *all = text_format("%s %s %s %s %s %s", elf.needed.items[0], elf.needed.items[1], elf.rpath,
                            elf.runpath, elf.soname, elf.interpreter);
    ck_assert_str_eq(all, "liba.so libb.so r u s loader/ld.so");
    free(all);
    elf_free(&elf);
    buffer_free(&file);
}
END_TEST

START_TEST(refuses_a_short_file_and_survives_a_garbled_one)
{
    struct recipe recipe = sample(_i);
    struct buffer file = build(&recipe);
    struct elf elf;
    for (size_t at = 0; at < file.size; at++) {
        ck_assert(!read_bytes(file.data, at, &elf));
        file.data[at] = (char)~file.data[at];
        if (read_bytes(file.data, file.size, &elf))
            elf_free(&elf);
        file.data[at] = (char)~file.data[at];
    }
    buffer_free(&file);
}
END_TEST

/* The first file is the program. Expected is the path of each library, or its name after a '?'. */
static const struct {
    const char *expected, *library_path, *preload;
    struct recipe files[MOST_FILES];
} searches[] = {
    /* RPATH, then LD_LIBRARY_PATH, then RUNPATH, then the cache, then the loader's own directory. */
    {"r/a", "e", .files = {{.path = "p", "a", "r"}, {.path = "r/a"}, {.path = "e/a"}}},
    {"e/a", "no;e",
     .files = {{.path = "p", "a", "r", "u"}, {.path = "r/a"}, {.path = "e/a"}, {.path = "u/a"}}},
    {"u/liba.so",
     .files = {{.path = "p", "liba.so", NULL, "no:u"}, {.path = "u/liba.so"}, {.path = "cached/liba.so"}}},
    {"cached/liba.so", .files = {{.path = "p", "liba.so"},
                                 {.path = "cached/liba.so"},
                                 {.path = "tuned/liba.so"},
                                 {.path = "loader/liba.so"}}},
    {"loader/a", .files = {{.path = "p", "a"}, {.path = "loader/a"}}},
    {"?a", .files = {{.path = "p", "a", .flags = DF_1_NODEFLIB}, {.path = "loader/a"}}},
    /* RPATH is inherited, but not by a file with a RUNPATH. RUNPATH is not inherited. */
    {"r/a r/b", .files = {{.path = "p", "a", "r"}, {.path = "r/a", "b"}, {.path = "r/b"}}},
    {"r/a ?b", .files = {{.path = "p", "a", "r"}, {.path = "r/a", "b", NULL, "no"}, {.path = "r/b"}}},
    {"u/a ?b", .files = {{.path = "p", "a", NULL, "u"}, {.path = "u/a", "b"}, {.path = "u/b"}}},
    /* $ORIGIN is the directory of the file that names it. */
    {"bin/../u/a bin/../u/b", .files = {{.path = "bin/p", "a", NULL, "$ORIGIN/../u"},
                                        {.path = "u/a", "b", "${ORIGIN}"},
                                        {.path = "u/b"}}},
    {"$ORIGINAL/a",
     .files = {{.path = "p", "a", "$LIB:$ORIGINAL"}, {.path = "$LIB/a"}, {.path = "$ORIGINAL/a"}}},
    {"./a", "no:", .files = {{.path = "p", "a"}, {.path = "a"}}},
    {"?a", "", .files = {{.path = "p", "a"}, {.path = "a"}}},
    {"d/a", "e", .files = {{.path = "p", "d/a"}, {.path = "d/a"}}},
    /* Files for other machines are passed over. */
    {"4/a", "1:2:3:4",
     .files = {{.path = "p", "a"},
               {.path = "1/a", .narrow = true},
               {.path = "2/a", .big_endian = true},
               {.path = "3/a", .machine = 1},
               {.path = "4/a"}}},
    /* Breadth first, and each name once, in a cycle too. */
    {"e/a e/b e/c", "e",
     .files = {{.path = "p", "a b"}, {.path = "e/a", "c b"}, {.path = "e/b", "a"}, {.path = "e/c", "a"}}},
    {"e/b", "e", "b", .files = {{.path = "p", "a"}, {.path = "e/a"}, {.path = "e/b", .soname = "a"}}},
};

/* With `old`, after a table in the format that glibc wrote before 2.32. */
static struct buffer build_cache(bool old)
{
    static const char strings[] = "liba.so\0tuned/liba.so\0cached/liba.so";
    enum { KEY = 48 + 2 * 24, TUNED = KEY + 8, PLAIN = TUNED + 14 };
    const uint32_t old_table[7] = {2},
                   numbers[] = {2, 0, 0, 0, 0, 0, 0, 0, KEY, TUNED, 0, 1, 1, 0, KEY, PLAIN, 0, 0, 0};
    struct buffer cache = {0};
    put_raw(&cache, "ld.so-1.7.0", old ? 12 : 0);
    put_raw(&cache, old_table, old ? sizeof old_table : 0);
    put_text(&cache, "glibc-ld.so.cache1.1");
    put_raw(&cache, numbers, sizeof numbers);
    put_raw(&cache, strings, sizeof strings);
    return cache;
}

START_TEST(searches_as_the_loader_does)
{
    install(&(struct recipe){.path = "loader/ld.so"});
    for (size_t i = 0; i < MOST_FILES && searches[_i].files[i].path; i++)
        install(&searches[_i].files[i]);
    struct buffer cache = build_cache(false);
    write_file("cache", cache.data, cache.size);
    struct library_search search = {searches[_i].library_path, searches[_i].preload, "cache", NULL, NULL};
    struct libraries found = libraries_find(searches[_i].files[0].path, &search);
    struct strings paths = {0};
    char *here = getcwd(NULL, 0);
    for (size_t i = 1; i < found.count; i++) {
        const char *path = found.items[i].path;
        if (path)
            strings_add(&paths, text_starts(path, here) ? path + strlen(here) + 1 : path);
        else
            strings_add_format(&paths, "?%s", found.items[i].name);
    }
    char *all = strings_join(&paths, " ");
    ck_assert_str_eq(all, searches[_i].expected);
    free(all);
    free(here);
    strings_free(&paths);
    libraries_free(&found);
    buffer_free(&cache);
}
END_TEST

START_TEST(reads_a_cache_only_as_far_as_it_is_whole)
{
    struct buffer cache = build_cache(_i);
    for (size_t size = 0; size <= cache.size; size++) {
        struct strings paths = libraries_in_cache(reader_of(cache.data, size), "liba.so");
        ck_assert_uint_eq(paths.count, size == cache.size);
        strings_free(&paths);
    }
    buffer_free(&cache);
}
END_TEST

static void add_real_path(struct strings *paths, const char *path)
{
    char *real = realpath(path, NULL);
    ck_assert_msg(real, "%s does not exist", path);
    if (!strings_have(paths, real))
        strings_add(paths, real);
    free(real);
}

/* The real paths of what the system's loader would load, itself included, and the names that it misses. */
static struct strings ask_ldd(const char *program)
{
    struct strings paths = {0};
    char line[PATH_MAX], name[PATH_MAX], path[PATH_MAX];
    setenv("PROGRAM", program, 1);
    FILE *ldd = popen("ldd \"$PROGRAM\"", "r"); /* NOLINT(cert-env33-c) */
    while (fgets(line, sizeof line, ldd)) {
        int words = sscanf(line, "%4095s => %4095s", name, path);
        if (words == 2 && text_equal(path, "not"))
            strings_add(&paths, name);
        else if (words == 2 || *name == '/')
            add_real_path(&paths, words == 2 ? path : name);
    }
    ck_assert_int_eq(pclose(ldd), 0);
    return paths;
}

/* Returns false for a file that is no dynamically linked program. */
static bool compare_with_ldd(const char *program)
{
    struct libraries found = libraries_find(program, &(struct library_search){.cache = LOADER_CACHE});
    bool dynamic = found.count > 1 && found.items->elf.interpreter && !libraries_uses_musl(&found.items->elf);
    if (dynamic) {
        struct strings ours = {0}, theirs = ask_ldd(program);
        add_real_path(&ours, found.items->elf.interpreter);
        for (size_t i = 1; i < found.count; i++)
            if (found.items[i].path)
                add_real_path(&ours, found.items[i].path);
            else
                strings_add(&ours, found.items[i].name);
        for (uint32_t i = 0; i < ours.count; i++)
            ck_assert_msg(strings_have(&theirs, ours.items[i]), "%s does not load %s", program,
                          ours.items[i]);
        for (uint32_t i = 0; i < theirs.count; i++)
            ck_assert_msg(strings_have(&ours, theirs.items[i]), "%s also loads %s", program, theirs.items[i]);
        strings_free(&ours);
        strings_free(&theirs);
    }
    libraries_free(&found);
    return dynamic;
}

START_TEST(agrees_with_ldd_on_the_systems_programs)
{
    enum { LEAST = 300, MOST = 800 };
    struct strings paths = {0}, programs = {0};
    pattern_find_paths(&paths, "/usr/*bin/*");
    for (uint32_t i = 0; i < paths.count; i++)
        add_real_path(&programs, paths.items[i]);
    unsetenv("LD_LIBRARY_PATH");
    unsetenv("LD_PRELOAD");
    setenv("PATH", "/usr/bin:/bin", 1);
    int compared = 0;
    for (uint32_t i = 0; i < programs.count && compared < MOST; i++)
        compared += access(programs.items[i], R_OK | X_OK) == 0 && compare_with_ldd(programs.items[i]);
    printf("libraries: compared %d programs with ldd\n", compared);
    ck_assert_int_ge(compared, LEAST);
    strings_free(&paths);
    strings_free(&programs);
}
END_TEST

static const struct {
    const char *pattern, *text;
    bool fits;
} patterns[] = {
    {"", "", true},
    {"*", "", true},
    {"a", "", false},
    {"", "a", false},
    {"a*c", "abcbc", true},
    {"a*c", "abcb", false},
    {"*=*psm2*", "A=PSM2", true},
    {"a*b*c", "acb", false},
    {"[a]", "a", false},
    {"[a]", "[a]", true},
};

START_TEST(a_star_stands_for_any_text)
{
    ck_assert(pattern_matches(patterns[_i].pattern, patterns[_i].text) == patterns[_i].fits);
}
END_TEST

START_TEST(finds_the_paths_of_a_pattern)
{
    struct strings paths = {0};
    ck_assert(mkdir("a*", 0700) == 0 && mkdir("ab", 0700) == 0 && mkdir("b", 0700) == 0);
    write_file("a*/one.so", "", 0);
    write_file("ab/two.txt", "", 0);
    write_file("b/three.so", "", 0);
    pattern_find_paths(&paths, "%s*/*.so", "a");
    pattern_find_paths(&paths, "*/absent");
    pattern_find_paths(&paths, "./*/two.txt");
    ck_assert_uint_eq(paths.count, 2);
    ck_assert_str_eq(paths.items[0], "a*/one.so");
    ck_assert_str_eq(paths.items[1], "./ab/two.txt");
    strings_free(&paths);
}
END_TEST

START_TEST(finds_nothing_in_other_files)
{
    static const char *const paths[] = {"script", "fifo", ".", "nothing"};
    write_file("script", "#!/bin/sh\n", 10);
    ck_assert(mkfifo("fifo", 0600) == 0);
    for (size_t i = 0; i < COUNT(paths); i++)
        ck_assert(!libraries_find(paths[i], &(struct library_search){.cache = LOADER_CACHE}).count);
}
END_TEST

int main(void)
{
    Suite *suite = suite_create("libraries");
    TCase *tests = sandboxed_case(suite);
    tcase_add_loop_test(tests, reads_each_size_and_byte_order, 0, 4);
    tcase_add_loop_test(tests, refuses_a_short_file_and_survives_a_garbled_one, 0, 4);
    tcase_add_loop_test(tests, searches_as_the_loader_does, 0, COUNT(searches));
    tcase_add_loop_test(tests, reads_a_cache_only_as_far_as_it_is_whole, 0, 2);
    tcase_add_test(tests, agrees_with_ldd_on_the_systems_programs);
    tcase_add_loop_test(tests, a_star_stands_for_any_text, 0, COUNT(patterns));
    tcase_add_test(tests, finds_the_paths_of_a_pattern);
    tcase_add_test(tests, finds_nothing_in_other_files);
    return run_suite(suite);
}
