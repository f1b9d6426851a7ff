#include "files/head/ship_job.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "common/launch.h"
#include "files/head/ship_files.h"
#include "files/head/stage_list.h"

struct ship_job ship_job;

bool ship_job_refuse(int status, char *message)
{
    if (!ship_job.status) {
        complain("%s", message);
        ship_job.status = status;
    }
    free(message);
    return false;
}

char *ship_job_absolute(const char *path)
{
    char *here = *path == '/' ? NULL : getcwd(NULL, 0);
    while (here && text_starts(path, "./"))
        path += 2;
    char *absolute = here ? text_format("%s/%s", here[1] ? here : "", path) : text_copy(path);
    free(here);
    return absolute;
}

static bool is_same_file(const char *first, const char *second)
{
    struct stat a, b;
    return file_stat(first, &a) == 0 && file_stat(second, &b) == 0 && a.st_dev == b.st_dev &&
           a.st_ino == b.st_ino;
}

char *ship_job_source(const struct app *app, const char *path)
{
    char *there =
        *path == '/' || !*app->directory ? text_copy(path) : text_format("%s/%s", app->directory, path);
    launch_expand_home(&there);
    char *source = *there == '/' ? NULL : stage_list_source(there);
    bool is_here = *there == '/' || (!*app->directory && (!source || is_same_file(source, there)));
    bool take_here = is_here && file_access(there, R_OK) == 0;
    free(take_here ? source : there);
    return take_here ? there : source;
}

void ship_job_note_tree(const char *path)
{
    char *given = text_copy(path), *real = file_realpath(path);
    for (size_t size = strlen(given); size > 1 && given[size - 1] == '/';)
        given[--size] = '\0';
    strings_add_once(&ship_job.notes.trees, given);
    strings_add_once(&ship_job.notes.trees, real ? real : given);
    free(real);
    free(given);
}

void ship_job_relocate(const char *path)
{
    char *real = file_access(path, R_OK) == 0 ? ship_file(NULL, path) : NULL;
    if (real)
        strings_add_once(&ship_job.notes.relocated, real);
    free(real);
}

void ship_job_stage(const struct app *app, const char *path, struct strings *files)
{
    const struct stage_list *list = stage_list();
    size_t before = list->count;
    if (!*app->directory && !stage_list_add_beside(path))
        ship_job.status = STATUS_USAGE;
    for (size_t i = before; files && i < list->count; i++)
        if (list->entries[i].kind == STAGE_FILE)
            strings_add(files, list->entries[i].source);
}

void ship_job_send(const struct app *app, const char *path)
{
    struct strings files = {0};
    if (file_access(path, R_OK) < 0)
        return;
    if (*path == '/') {
        free(ship_tree(path, &files));
        ship_job_note_tree(path);
    } else {
        ship_job_stage(app, path, NULL);
    }
    strings_free(&files);
}

/* It leads out of the staged directory, or is a link, beside whose target Python seeks modules. */
static bool needs_its_own_place(const char *path)
{
    char target;
    return text_starts(path, "../") || strstr(path, "/../") || file_readlink(path, &target, 1) > 0;
}

void ship_job_replace_argument(const char *word, const char *path)
{
    strings_add(&ship_job.notes.arguments, word);
    strings_add(&ship_job.notes.arguments, path);
}

char *ship_job_send_argument(const struct app *app, const char *word)
{
    char *source = ship_job_source(app, word);
    if (source && *source != '/' && !strstr(source, "../"))
        ship_job_send(app, source);
    if (source && (*word == '/' || (*source != '/' && needs_its_own_place(word)))) {
        char *absolute = ship_job_absolute(source);
        free(source);
        ship_job_send(app, source = absolute);
        ship_job_replace_argument(word, source);
    }
    return source;
}
