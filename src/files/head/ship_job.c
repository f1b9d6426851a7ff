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

char *ship_job_source(const struct app *app, const char *path)
{
    char *there =
        *path == '/' || !*app->directory ? text_copy(path) : text_format("%s/%s", app->directory, path);
    launch_expand_home(&there);
    char *source = *there == '/' ? NULL : stage_list_source(there);
    bool is_here = *there == '/' || (!*app->directory && !source);
    if (is_here && file_access(there, R_OK) == 0)
        return there;
    free(there);
    return source;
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

/* Such a path leads out of the staged directory. */
static bool climbs(const char *path)
{
    return *path != '/' && (text_starts(path, "../") || strstr(path, "/../"));
}

char *ship_job_send_argument(const struct app *app, const char *word)
{
    char *source = ship_job_source(app, word);
    if (source && (*word == '/' || (climbs(word) && !*app->directory))) {
        char *absolute = ship_job_absolute(source);
        free(source);
        ship_job_send(app, source = absolute);
        strings_add(&ship_job.notes.arguments, word);
        strings_add(&ship_job.notes.arguments, source);
    } else if (source && *source != '/') {
        ship_job_send(app, source);
    }
    return source;
}
