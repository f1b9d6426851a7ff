#include "files/head/ship_locale.h"

#include <stdlib.h>
#include <unistd.h>

#include "base/file.h"
#include "common/locale.h"
#include "files/head/ship_files.h"
#include "files/head/ship_job.h"
#include "files/head/stage_list.h"

/* glibc reads its archive only at the one path, and some distributions fill it with 200 MB. */
static bool ship_from_archive(const char *name)
{
    struct locale_part parts[LOCALE_CATEGORIES];
    char *archive = text_format("%s" LOCALE_ARCHIVE, ship_job.sysroot), *above = text_sibling(archive, ".");
    char *directory = locale_in_archive(archive, name, parts) ? ship_file(NULL, above) : NULL;
    char *folder = directory ? text_format(SHIPPED_ROOT "%s/%s", directory, name) : NULL;
    if (folder)
        stage_list_add(folder, "", &(struct stat){.st_mode = S_IFDIR});
    for (size_t i = 0; folder && i < LOCALE_CATEGORIES; i++) {
        char *file = text_format("%s/%s", folder, parts[i].category);
        if (parts[i].size)
            stage_list_add_part(file, archive, (struct range){parts[i].offset, parts[i].size});
        free(file);
    }
    bool found = folder;
    free(folder);
    free(directory);
    free(above);
    free(archive);
    return found;
}

static bool ship_folder(const char *directory, const char *name)
{
    struct strings files = {0};
    char *path = text_format("%s/%s", directory, name);
    if (file_access(path, R_OK) == 0)
        free(ship_tree(path, &files));
    bool found = files.count;
    strings_free(&files);
    free(path);
    return found;
}

void ship_locales(const struct app *app)
{
    struct strings names = locale_names(&app->env), own = {0};
    const char *search = strings_value(&app->env, "LOCPATH");
    char *system = text_format("%s" LOCALE_DIRECTORY, ship_job.sysroot);
    strings_split(&own, search ? search : "", ":");
    for (uint32_t i = 0; i < names.count; i++) {
        const char *name = names.items[i];
        for (uint32_t d = 0; d < own.count; d++)
            if (*own.items[d] == '/' && ship_folder(own.items[d], name))
                ship_job_note_tree(own.items[d]);
        if (!strings_have(&ship_job.notes.locales, name) &&
            (ship_folder(system, name) || ship_from_archive(name)))
            strings_add(&ship_job.notes.locales, name);
    }
    free(system);
    strings_free(&own);
    strings_free(&names);
}
