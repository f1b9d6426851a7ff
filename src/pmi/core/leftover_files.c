/* Files that an MPI library makes outside the scratch directory, and leaves behind if it is killed. */
#include <stdlib.h>
#include <string.h>

#include "pmi/core/internal.h"

/* Through the store, so that each path is told once and counts towards the rank's limit. */
void leftover_files_add(struct client *client, const char *path)
{
    uint32_t world = client->rank->view->world->index;
    if (!store_get(client->service, SPACE_LEFTOVER, world, path).bad)
        return;
    store_put(client, SPACE_LEFTOVER, world, path, NOTHING);
    if (!client->error)
        client->service->hooks.leftover_file(path);
}

/* MPICH 5 keeps these until MPI_Finalize. After 5.0 it hashes the name with "-1", for its first MPI_Init. */
void leftover_files_add_known(struct client *client)
{
    const struct view *view = client->rank->view;
    char *name = text_format("%s-1", view->name);
    for (size_t i = 0; i < 4; i++) {
        char *path = text_format("/dev/shm/mpich_%s_%x_%u", i % 2 ? "vci" : "shm",
                                 text_hash(name, strlen(i < 2 ? view->name : name)), view->node_number);
        leftover_files_add(client, path);
        free(path);
    }
    free(name);
}

/* MVAPICH, Intel MPI and older MPICH unlink a segment once all ranks here have read its path from us. */
void leftover_files_add_named(struct client *client, const char *value)
{
    static const char *const prefixes[] = {"/dev/shm/mpich_shar_tmp", "/dev/shm/Intel_MPI_"};
    static const char plain[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_";
    char decoded[64] = "";
    size_t digits = strspn(value, "0123456789ABCDEFabcdef");
    for (size_t i = 0; i < LESSER(digits / 2, sizeof decoded - 1); i++)
        decoded[i] = (char)strtol((char[]){value[2 * i], value[2 * i + 1], '\0'}, NULL, 16);
    const char *path = digits ? decoded : value;
    for (size_t i = 0; i < COUNT(prefixes); i++) {
        size_t size = strlen(prefixes[i]);
        if (text_starts(path, prefixes[i]) && !path[size + strspn(path + size, plain)])
            leftover_files_add(client, path);
    }
}
