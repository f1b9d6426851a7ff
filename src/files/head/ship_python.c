#include "files/head/ship_python.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/pattern.h"
#include "base/sysroot.h"
#include "base/table.h"
#include "files/head/python_imports.h"
#include "files/head/python_probe.h"
#include "files/head/python_records.h"
#include "files/head/ship_files.h"
#include "files/head/ship_job.h"
#include "files/head/stage_list.h"

enum { LARGEST_SOURCE = 16 << 20 };

/* A directory of sys.path. */
struct place {
    char *path;
    struct strings names;
    enum { STANDARD, SITE, OWN } kind; /* the last is the script's directory */
};

/* A top-level module or package. One without __init__.py may have a portion in each place. */
struct package {
    struct strings places;
    bool installed;
};

static struct {
    const struct app *app;
    struct python_facts facts;
    struct place *places;
    size_t place_count;
    struct python_records records;
    struct package *packages;
    uint32_t package_count;
    struct table packages_by_name, scanned;
    struct strings files; /* all that were shipped */
} python;

static bool fits_one_of(const char *name, const char *const *patterns)
{
    while (*patterns && !pattern_matches(*patterns, name))
        patterns++;
    return *patterns;
}

static bool is_test_folder(const char *name)
{
    return text_equal(name, "test") || text_equal(name, "tests");
}

static bool is_needless(const char *name)
{
    return fits_one_of(name, (const char *const[]){"*.opt-1.pyc", "*.opt-2.pyc", "*.a", ".git", NULL}) ||
           is_test_folder(name);
}

static bool is_needless_in_library(const char *name)
{
    return fits_one_of(name, (const char *const[]){"site-packages", "dist-packages", "config-3*", "ensurepip",
                                                   "idlelib", "turtledemo", NULL}) ||
           is_needless(name);
}

static bool exists(const char *path)
{
    return file_access(path, R_OK) == 0;
}

/* A file or directory of the user's may have to arrive in the staged directory instead. */
static void ship_entry(const char *directory, const char *name)
{
    char *path = text_format("%s/%s", directory, name);
    if (*path == '/')
        ship_tree_without(path, is_needless, &python.files);
    else
        ship_job_stage(python.app, path, &python.files);
    free(path);
}

static void import(const char *name);
static void reach(const char *directory, const char *name, bool installed);

static void follow_imports(const char *text, const char *path, bool installed)
{
    struct strings names = {0};
    python_imports(text, installed, &names);
    for (uint32_t i = 0; i < names.count; i++) {
        size_t dots = strspn(names.items[i], ".");
        char *directory = text_copy(path);
        size_t left = dots;
        for (; left && strchr(directory, '/'); left--)
            *strrchr(directory, '/') = '\0';
        if (!dots)
            import(names.items[i]);
        else if (!left)
            reach(directory, names.items[i] + dots, installed);
        free(directory);
    }
    strings_free(&names);
}

/* Frees the path. */
static void scan(char *path, bool installed)
{
    struct buffer text = {0};
    if (table_get_index(&python.scanned, table_key(path)) == NO_INDEX) {
        table_set_index(&python.scanned, table_key(path), 0);
        if (file_read(path, &text, LARGEST_SOURCE))
            follow_imports(buffer_text(&text), path, installed);
    }
    buffer_free(&text);
    free(path);
}

/* Scans each module on the way to a dotted name below a directory. */
static void reach(const char *directory, const char *name, bool installed)
{
    struct strings steps = {0};
    struct buffer path = {0};
    strings_split(&steps, name, ".");
    put_text(&path, directory);
    for (uint32_t i = 0; i < steps.count; i++) {
        if (is_test_folder(steps.items[i]) && *directory == '/')
            ship_entry(buffer_text(&path), steps.items[i]);
        put_format(&path, "/%s", steps.items[i]);
        scan(text_format("%s/__init__.py", buffer_text(&path)), installed);
        scan(text_format("%s.py", buffer_text(&path)), installed);
    }
    buffer_free(&path);
    strings_free(&steps);
}

static bool is_module_file(const char *file, const char *module)
{
    const char *ending = text_starts(file, module) ? file + strlen(module) : "";
    return *ending == '.' && fits_one_of(ending, (const char *const[]){".py", ".pyc", "*.so", NULL});
}

/* Whether a place has the module itself, and not just a directory of its name. */
static bool has_module(const struct place *place, const char *module)
{
    for (uint32_t i = 0; i < place->names.count; i++)
        if (is_module_file(place->names.items[i], module))
            return true;
    char *marker = text_format("%s/%s/__init__.py", place->path, module);
    bool has = strings_have(&place->names, module) && exists(marker);
    free(marker);
    return has;
}

/* Without its compiled form, Python would compile the module in every job. */
static void ship_compiled(const char *directory, const char *module)
{
    struct strings paths = {0};
    pattern_find_paths(&paths, "%s/__pycache__/%s.*.pyc", directory, module);
    for (uint32_t i = 0; i < paths.count; i++)
        if (!is_needless(text_base_name(paths.items[i])))
            free(ship_file(NULL, paths.items[i]));
    strings_free(&paths);
}

static void ship_from(const struct place *place, const char *module, struct package *package)
{
    if (place->kind == STANDARD)
        return;
    strings_add(&package->places, place->path);
    for (uint32_t i = 0; i < place->names.count; i++)
        if (text_equal(place->names.items[i], module) || is_module_file(place->names.items[i], module))
            ship_entry(place->path, place->names.items[i]);
    if (place->kind == SITE)
        ship_compiled(place->path, module);
    for (size_t i = 0; place->kind == SITE && i < python.records.count; i++)
        package->installed |= strings_have(&python.records.items[i].modules, module) &&
                              sysroot_holds(place->path, python.records.items[i].path);
}

/* A script may add a directory to sys.path itself. What lies there is sent already, but must be scanned. */
static void find_among_sent(const char *module, struct package *package)
{
    const struct stage_list *list = stage_list();
    char *endings[] = {text_format("/%s.py", module), text_format("/%s/__init__.py", module)};
    for (size_t i = 0; i < ship_job.given_count; i++) {
        const char *source = list->entries[i].source;
        for (size_t e = 0, size = strlen(source); e < COUNT(endings) && !strstr(source, "-packages/"); e++)
            if (size > strlen(endings[e]) && text_equal(source + size - strlen(endings[e]), endings[e]))
                strings_take(&package->places, mem_copy(source, size - strlen(endings[e])));
    }
    free(endings[0]);
    free(endings[1]);
}

static struct package find_package(const char *module)
{
    struct package package = {0};
    const struct place *end = python.places + python.place_count, *place = python.places;
    if (strings_have(&python.facts.of[PYTHON_BUILT_IN], module))
        return package;
    while (place < end && !has_module(place, module))
        place++;
    if (place < end) {
        ship_from(place, module, &package);
        return package;
    }
    for (place = python.places; place < end; place++)
        if (strings_have(&place->names, module))
            ship_from(place, module, &package);
    if (!package.places.count)
        find_among_sent(module, &package);
    return package;
}

static void import_record(const char *name)
{
    for (size_t i = 0; i < python.records.count; i++) {
        const struct python_record *record = &python.records.items[i];
        for (uint32_t m = 0; text_equal(record->name, name) && m < record->modules.count; m++)
            import(record->modules.items[m]);
    }
}

/* Packages read their own records, as for their versions. */
static void follow_records(const char *module)
{
    for (size_t i = 0; i < python.records.count; i++) {
        const struct python_record *record = &python.records.items[i];
        if (!strings_have(&record->modules, module))
            continue;
        ship_tree_without(record->path, is_needless, &python.files);
        struct strings needs = python_record_needs(record);
        for (uint32_t n = 0; n < needs.count; n++)
            import_record(needs.items[n]);
        strings_free(&needs);
    }
}

static void import(const char *name)
{
    char *module = mem_copy(name, strcspn(name, "./"));
    uint32_t index = table_get_index(&python.packages_by_name, table_key(module));
    if (index == NO_INDEX) {
        struct package package = *module ? find_package(module) : (struct package){0};
        table_set_index(&python.packages_by_name, table_key(module), index = python.package_count);
        *APPEND(python.packages, python.package_count) = package;
        if (package.places.count)
            follow_records(module);
    }
    /* A copy, since the array grows meanwhile. */
    struct package package = python.packages[index];
    for (uint32_t i = 0; i < package.places.count; i++)
        reach(package.places.items[i], name, package.installed);
    free(module);
}

static struct place *add_place(const char *path, int kind)
{
    struct place *place = APPEND(python.places, python.place_count);
    *place = (struct place){text_copy(path), .kind = kind};
    file_list(path, &place->names);
    return place;
}

/* A .pth file, or the finder of an editable package, may name directories of the head. */
static void add_site(const char *path)
{
    const struct place *place = add_place(path, SITE);
    if (!place->names.count)
        return;
    free(ship_file(NULL, path));
    strings_add_once(&ship_job.notes.python_sites, path);
    python_records_read(&python.records, path, &place->names);
    for (uint32_t i = 0; i < place->names.count; i++) {
        if (!fits_one_of(place->names.items[i], (const char *const[]){"*.pth", "__editable__*.py", NULL}))
            continue;
        char *file = text_format("%s/%s", path, place->names.items[i]);
        ship_job_relocate(file);
        free(file);
    }
}

static const char *fact(enum python_fact which)
{
    return python.facts.of[which].count ? python.facts.of[which].items[0] : NULL;
}

static void ship_installation(void)
{
    const struct strings *path = &python.facts.of[PYTHON_PATH];
    ship_tree_without(fact(PYTHON_LIBRARY), is_needless_in_library, &python.files);
    for (uint32_t i = 0; i < path->count; i++) {
        const char *directory = path->items[i];
        bool standard = sysroot_holds(fact(PYTHON_LIBRARY), directory) && !strstr(directory, "-packages");
        if (standard)
            add_place(directory, STANDARD);
        else if (pattern_matches("*.zip", directory) || pattern_matches("*.egg", directory))
            ship_job_send(python.app, directory);
        else if (*directory == '/')
            add_site(directory);
    }
    char *settings = text_format("%s/pyvenv.cfg", fact(PYTHON_PREFIX));
    ship_job_relocate(settings);
    free(settings);
    if (fact(PYTHON_USER_BASE))
        strings_add_format(&ship_job.notes.variables, "PYTHONUSERBASE=%s", fact(PYTHON_USER_BASE));
    /* What it compiled there would come home as results. */
    strings_add_once(&ship_job.notes.variables, "PYTHONDONTWRITEBYTECODE=1");
}

/* What Python's command line tells it to run. */
struct python_command {
    const char *module;
    char *code;
    struct strings scripts; /* after -m, as for mpi4py.futures, any file that ends in .py */
};

/* A wrapper may pass its script on in a variable, or hold the code itself. */
static void add_wrapper(struct python_command *command, const char *text)
{
    struct strings words = {0};
    strings_split(&words, text, " \t\r\n\"'=;");
    for (uint32_t i = 0; i < words.count; i++)
        if (pattern_matches("*.py", words.items[i]))
            strings_add_once(&command->scripts, words.items[i]);
    char *code = text_format("%s\n%s", command->code ? command->code : "", text);
    free(command->code);
    command->code = code;
    strings_free(&words);
}

static struct python_command read_command(char *const *words)
{
    struct python_command command = {0};
    for (; *words && **words == '-' && !command.module && !command.code; words++) {
        const char *letter = (*words)[1] == '-' ? NULL : strpbrk(*words, "cmWX");
        const char *value = !letter ? NULL : letter[1] ? letter + 1 : words[1] ? *++words : NULL;
        if (value && *letter == 'm')
            command.module = value;
        if (value && *letter == 'c')
            command.code = text_copy(value);
    }
    if (*words && !command.module && !command.code)
        strings_add(&command.scripts, *words);
    for (; *words && (command.module || command.code); words++) {
        /* In a wrapper, the code's words come one by one. */
        char *more = command.code ? text_format("%s %s", command.code, *words) : NULL;
        free(command.code);
        command.code = more;
        if (command.module && pattern_matches("*.py", *words))
            strings_add(&command.scripts, *words);
    }
    return command;
}

/* Returns the scripts' paths on the head. Their directories come first in sys.path. */
static struct strings add_own_places(const struct python_command *command)
{
    struct strings sources = {0};
    char *here = command->module || command->code ? ship_job_source(python.app, ".") : NULL;
    if (here)
        add_place(here, OWN);
    free(here);
    for (uint32_t i = 0; i < command->scripts.count; i++) {
        char *source = ship_job_send_argument(python.app, command->scripts.items[i]);
        if (!source)
            continue;
        /* Python runs a directory's __main__.py, and seeks modules beside a link's target. */
        char *entry = text_format("%s/__main__.py", source);
        char *real = *source == '/' ? file_realpath(source) : NULL;
        strings_add(&sources, exists(entry) ? entry : real ? real : source);
        char *directory = text_sibling(sources.items[sources.count - 1], ".");
        add_place(directory, OWN);
        free(directory);
        free(real);
        free(entry);
        free(source);
    }
    return sources;
}

/* --ship-also may name a module, a package's directory, or a file of Python. */
static void import_also(void)
{
    for (uint32_t i = 0; i < ship_job.unknown_names.count; i++) {
        const char *name = ship_job.unknown_names.items[i];
        char *module = mem_copy(name, strcspn(name, "."));
        import(name);
        if (python.packages[table_get_index(&python.packages_by_name, table_key(module))].places.count)
            strings_add(&ship_job.known_names, name);
        free(module);
    }
    for (uint32_t i = 0; i < ship_job.plan->ship_also.count; i++) {
        const char *path = ship_job.plan->ship_also.items[i];
        scan(text_format("%s%s", path, pattern_matches("*.py", path) ? "" : "/__init__.py"), false);
    }
}

static void follow_command(const struct python_command *command, const struct strings *scripts)
{
    const struct strings *loaded = &python.facts.of[PYTHON_LOADED];
    for (uint32_t i = 0; i < loaded->count; i++)
        if (!text_equal(loaded->items[i], "__main__"))
            import(loaded->items[i]);
    char *entry = command->module ? text_format("%s.__main__", command->module) : NULL;
    if (entry)
        import(entry);
    free(entry);
    if (command->code)
        follow_imports(command->code, "", false);
    for (uint32_t i = 0; i < scripts->count; i++)
        scan(text_copy(scripts->items[i]), false);
    import_also();
}

static void forget(void)
{
    for (size_t i = 0; i < python.place_count; i++) {
        free(python.places[i].path);
        strings_free(&python.places[i].names);
    }
    for (uint32_t i = 0; i < python.package_count; i++)
        strings_free(&python.packages[i].places);
    free(python.places);
    free(python.packages);
    python_facts_free(&python.facts);
    python_records_free(&python.records);
    table_free(&python.packages_by_name);
    table_free(&python.scanned);
    strings_free(&python.files);
    memset(&python, 0, sizeof python);
}

bool ship_python(const struct app *app, const char *program, char *const *arguments, const char *wrapper,
                 struct shipped_python *result)
{
    char *problem = python_probe(program, &app->env, ship_job.plan->settings.start_timeout, &python.facts);
    if (problem) {
        ship_job_refuse(STATUS_CANNOT_RUN, text_format("--ship: %s", problem));
        free(problem);
        forget();
        return false;
    }
    python.app = app;
    struct python_command command = read_command(arguments);
    if (wrapper)
        add_wrapper(&command, wrapper);
    struct strings scripts = add_own_places(&command);
    ship_installation();
    follow_command(&command, &scripts);
    *result = (struct shipped_python){.executable = ship_job_absolute(fact(PYTHON_EXECUTABLE))};
    for (uint32_t i = 0; i < python.files.count; i++)
        if (pattern_matches("*.so", python.files.items[i]))
            strings_add(&result->extensions, python.files.items[i]);
    strings_free(&scripts);
    strings_free(&command.scripts);
    free(command.code);
    forget();
    return !ship_job.status;
}
