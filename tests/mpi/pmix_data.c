/*
 * PMIx as its own clients use it. Each mode prints a line or a few for each rank. A status is its number:
 * -24 is a timeout, and -46 "not found".
 *
 * - keys: the standard job data, about itself and about the last rank.
 * - gets: a get without a rank, and one of a key that comes with a second commit.
 * - gone: a get from a rank that ends without the key.
 * - fence: the last rank stays out of a fence that has a time limit, and then all meet.
 * - group: what the next rank has told a group.
 * - spawn: rank 0 starts a child, which prints its parent, arguments and PMIX_OF_USER.
 */
#include <pmix.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static pmix_proc_t self;

static pmix_proc_t peer(pmix_rank_t rank)
{
    pmix_proc_t proc = self;
    proc.rank = rank;
    return proc;
}

static void show_with(const char *label, pmix_rank_t rank, const char *key, const pmix_info_t *info,
                      size_t count)
{
    pmix_proc_t proc = peer(rank);
    pmix_value_t *value;
    pmix_status_t status = PMIx_Get(&proc, key, info, count, &value);
    printf("%u %s ", self.rank, label);
    if (status != PMIX_SUCCESS)
        printf("%d\n", status);
    else if (value->type == PMIX_STRING)
        puts(value->data.string);
    else
        printf("%zu\n", value->type == PMIX_DATA_ARRAY ? value->data.darray->size
                        : value->type == PMIX_PROC     ? value->data.proc->rank
                        : value->type == PMIX_SIZE     ? value->data.size
                        : value->type == PMIX_UINT16   ? value->data.uint16
                                                       : value->data.uint32);
}

#define SHOW(key, rank) show_with(#key, (rank), PMIX_##key, NULL, 0)

static void put(const char *key, const char *text)
{
    pmix_value_t value = {PMIX_STRING, .data.string = (char *)text};
    PMIx_Put(PMIX_GLOBAL, key, &value);
    PMIx_Commit();
}

static void keys(pmix_rank_t last)
{
    SHOW(LOCAL_PROCS, PMIX_RANK_WILDCARD);
    SHOW(NODE_LIST, PMIX_RANK_WILDCARD);
    SHOW(JOBID, PMIX_RANK_WILDCARD);
    SHOW(ANL_MAP, PMIX_RANK_WILDCARD);
    SHOW(LOCALLDR, PMIX_RANK_WILDCARD);
    SHOW(NODE_SIZE, PMIX_RANK_WILDCARD);
    SHOW(APP_SIZE, self.rank);
    SHOW(WDIR, self.rank);
    SHOW(APP_ARGV, self.rank);
    SHOW(GLOBAL_RANK, self.rank);
    SHOW(APP_RANK, self.rank);
    SHOW(HOSTNAME, last);
    SHOW(NODEID, last);
    SHOW(LOCAL_RANK, last);
    SHOW(APPNUM, last);
    char *nodes = NULL;
    PMIx_Resolve_nodes(self.nspace, &nodes);
    printf("%u resolved %s\n", self.rank, nodes ? nodes : "nothing");
}

static void gets_late(pmix_rank_t last)
{
    pmix_info_t limit;
    PMIx_Info_load(&limit, PMIX_TIMEOUT, &(int){30}, PMIX_INT);
    put(self.rank == last ? "unique" : "common", "first");
    PMIx_Fence(NULL, 0, NULL, 0);
    show_with("any", PMIX_RANK_UNDEF, "unique", NULL, 0);
    /* The others are asking for the key while these gets wait in vain, for 2 s each. */
    if (self.rank == last) {
        show_with("never", 0, "btl.absent.1.0", NULL, 0);
        show_with("never", 0, "mtl.absent.1.0", NULL, 0);
        put("later", "second");
    }
    /* Rank 0 is on another node than the last, so its get needs no limit to wait that long. */
    show_with("later", last, "later", self.rank ? &limit : NULL, self.rank != 0);
}

/* Rank 0 ends without the key that the last rank waits for. */
static void gone(pmix_rank_t last)
{
    put("common", "first");
    PMIx_Fence(NULL, 0, NULL, 0);
    show_with("gone", last - self.rank, self.rank ? "absent" : "btl.absent.1.0", NULL, 0);
    exit(PMIx_Finalize(NULL, 0) != PMIX_SUCCESS);
}

static void fence(pmix_rank_t last)
{
    pmix_info_t limit;
    PMIx_Info_load(&limit, PMIX_TIMEOUT, &(int){1}, PMIX_INT);
    if (self.rank != last) {
        printf("%u fence %d\n", self.rank, PMIx_Fence(NULL, 0, &limit, 1));
        put("gave", "up");
    }
    for (pmix_rank_t rank = 0; self.rank == last && rank < last; rank++)
        show_with("peer", rank, "gave", NULL, 0);
}

static void group(pmix_rank_t last)
{
    pmix_proc_t all = peer(PMIX_RANK_WILDCARD);
    pmix_info_t own, infos[2], *results;
    size_t count = 0, context = 0;
    PMIx_Info_load(&own, "pmix.grp.lclid", &(size_t){100 + self.rank}, PMIX_SIZE);
    PMIx_Info_load(&infos[0], PMIX_GROUP_ASSIGN_CONTEXT_ID, &(bool){true}, PMIX_BOOL);
    PMIx_Info_load(&infos[1], "pmix.grp.info", &(pmix_data_array_t){PMIX_INFO, 1, &own}, PMIX_DATA_ARRAY);
    PMIx_Group_construct("all", &all, 1, infos, 2, &results, &count);
    for (size_t i = 0; i < count; i++)
        context = strcmp(results[i].key, PMIX_GROUP_CONTEXT_ID) ? context : results[i].value.data.size;
    PMIx_Info_load(&own, PMIX_GROUP_CONTEXT_ID, &context, PMIX_SIZE);
    own.flags |= PMIX_INFO_QUALIFIER;
    show_with("cid", (self.rank + 1) % (last + 1), "pmix.grp.lclid", &own, 1);
}

static void spawn(char *program)
{
    char child[] = "child", variable[] = "PMIX_OF_USER=kept";
    pmix_nspace_t name;
    pmix_app_t app = {program, (char *[]){program, child, NULL}, (char *[]){variable, NULL}, .maxprocs = 1};
    if (!self.rank)
        printf("spawn %d\n", PMIx_Spawn(NULL, 0, &app, 1, name));
}

int main(int argc, char **argv)
{
    pmix_value_t *size;
    setvbuf(stdout, NULL, _IOLBF, 0);
    if (argc < 2 || PMIx_Init(&self, NULL, 0) != PMIX_SUCCESS)
        return 2;
    pmix_proc_t all = peer(PMIX_RANK_WILDCARD);
    if (PMIx_Get(&all, PMIX_JOB_SIZE, NULL, 0, &size) != PMIX_SUCCESS)
        return 3;
    static const struct {
        const char *name;
        void (*run)(pmix_rank_t last);
    } modes[] = {{"keys", keys}, {"gets", gets_late}, {"gone", gone}, {"fence", fence}, {"group", group}};
    for (size_t i = 0; i < sizeof modes / sizeof *modes; i++)
        if (strcmp(argv[1], modes[i].name) == 0)
            modes[i].run(size->data.uint32 - 1);
    if (strcmp(argv[1], "spawn") == 0)
        spawn(argv[0]);
    if (strcmp(argv[1], "child") == 0)
        show_with(getenv("PMIX_OF_USER") ? "variable and parent" : "parent", 0, PMIX_PARENT_ID, NULL, 0);
    return PMIx_Fence(NULL, 0, NULL, 0) != PMIX_SUCCESS || PMIx_Finalize(NULL, 0) != PMIX_SUCCESS;
}
