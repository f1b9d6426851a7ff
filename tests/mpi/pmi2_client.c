/*
 * A rank that uses Slurm's libpmi2. It checks its neighbour's key and a node attribute, and prints
 * "pmi2 rank R of N appnum A mapping M". With the argument `abort`, the last rank aborts instead.
 */
#include <slurm/pmi2.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define MUST(call) must((call) == PMI2_SUCCESS, #call)

static void must(int holds, const char *what)
{
    if (!holds) {
        fprintf(stderr, "pmi2_client: failed: %s\n", what);
        exit(1);
    }
}

static void make_pair(int rank, char *key, char *value)
{
    snprintf(key, PMI2_MAX_KEYLEN, "key%d", rank);
    snprintf(value, PMI2_MAX_VALLEN, "a;b c=%d", rank); /* the characters that the wire format cares about */
}

int main(int argc, char **argv)
{
    char job[256], key[PMI2_MAX_KEYLEN], value[PMI2_MAX_VALLEN], got[PMI2_MAX_VALLEN];
    int spawned, size, rank, appnum, length, found;
    MUST(PMI2_Init(&spawned, &size, &rank, &appnum));
    MUST(PMI2_Job_GetId(job, sizeof job));
    if (argc > 1 && strcmp(argv[1], "abort") == 0 && rank == size - 1)
        PMI2_Abort(1, "giving up");

    make_pair(rank, key, value);
    MUST(PMI2_KVS_Put(key, value));
    MUST(PMI2_KVS_Fence());
    make_pair((rank + 1) % size, key, value);
    MUST(PMI2_KVS_Get(job, PMI2_ID_NULL, key, got, sizeof got, &length));
    must(strcmp(got, value) == 0, "the neighbour's value");

    MUST(PMI2_Info_PutNodeAttr(key, value));
    MUST(PMI2_Info_GetNodeAttr(key, got, sizeof got, &found, 1));
    must(found && strcmp(got, value) == 0, "the node attribute");

    MUST(PMI2_Info_GetJobAttr("PMI_process_mapping", got, sizeof got, &found));
    printf("pmi2 rank %d of %d appnum %d mapping %s\n", rank, size, appnum, found ? got : "none");
    MUST(PMI2_Finalize());
    return 0;
}
