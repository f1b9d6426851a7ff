/* Binding and GPUs, on machines that the tests write into the directory "m" and name with --topology. */
#include <sys/stat.h>

#include "common/cpu_share.h"
#include "plan/queue_fit.h"
#include "tests/unit/plan_cases.h"

#pragma GCC diagnostic ignored "-Wmissing-field-initializers"

/* As on Linux, core c of n has the CPUs c, c + n and so on. Each NUMA node has one L3 cache. */
struct shape {
    uint32_t sockets, numa_per_socket, cores_per_numa, threads;
};

static void PRINTF(2, 3) make_file(const char *text, const char *format, ...)
{
    char *path;
    FORMAT_INTO(path, format);
    for (char *slash = path; (slash = strchr(slash, '/')); *slash++ = '/') {
        *slash = '\0';
        mkdir(path, 0700);
    }
    write_file(path, text, strlen(text));
    free(path);
}

static uint32_t cores_of(struct shape shape)
{
    return shape.sockets * shape.numa_per_socket * shape.cores_per_numa;
}

/* The CPUs of the `size` cores among which this one is. Handed over. */
static char *group(struct shape shape, uint32_t core, uint32_t size)
{
    struct buffer list = {0};
    for (uint32_t thread = 0, first = core / size * size; thread < shape.threads; thread++)
        put_format(&list, "%s%u-%u", thread ? "," : "", first + thread * cores_of(shape),
                   first + thread * cores_of(shape) + size - 1);
    put_text(&list, core ? "\n" : "\n\n"); /* as on POWER9 */
    return buffer_take(&list);
}

#define CPU "m/sys/devices/system/cpu/"

/* The files of an object are written only for its first CPU, which is where they are read. */
static void make_machine(struct shape shape)
{
    const struct {
        const char *file;
        uint32_t size;
    } objects[] = {{"topology/thread_siblings_list", 1},
                   {"cache/index3/shared_cpu_list", shape.cores_per_numa},
                   {"topology/core_siblings_list", shape.numa_per_socket * shape.cores_per_numa}};
    file_remove_tree("m");
    char *list = group(shape, 0, cores_of(shape));
    make_file(list, CPU "online");
    free(list);
    for (size_t i = 0; i < COUNT(objects); i++)
        for (uint32_t core = 0; core < cores_of(shape); core += objects[i].size) {
            make_file(list = group(shape, core, objects[i].size), CPU "cpu%u/%s", core, objects[i].file);
            if (i == 1)
                make_file(list, "m/sys/devices/system/node/node%u/cpulist", 2 * core / objects[i].size);
            free(list);
        }
    make_file("\n", "m/sys/devices/system/node/node1/cpulist"); /* it has only memory */
}

/* Two GPUs on each socket of the usual machine, the second socket's first on the bus. */
static void make_gpus(void)
{
    for (int i = 0; i < 4; i++) {
        char *text = text_format("Model: X\nGPU UUID: \t GPU-%d0c\nDevice Minor: \t %d\n", i, i);
        make_file(text, "m/proc/driver/nvidia/gpus/0000:0%d:00.0/information", i);
        make_file(i < 2 ? "4-7,12-15\n" : "0-3,8-11\n", "m/sys/bus/pci/devices/0000:0%d:00.0/local_cpulist",
                  i);
        free(text);
    }
}

/* Reads a command line as the front does for --dry-run --topology m. */
static uint32_t *place_on_machine(struct plan *plan, const char *words, const char *env, struct buffer *out)
{
    char *command = text_format("mpilite --dry-run --topology m %s x", words), *error = NULL;
    bool good = read_plan(plan, command, env, out);
    free(command);
    if (!good)
        return NULL;
    struct topology topology = topology_read("m");
    for (uint32_t i = 0; i < plan->host_count; i++)
        plan->hosts[i].hardware = binding_measure(&plan->settings.binding, &topology);
    free(topology.cpus);
    place_fit(plan);
    uint32_t *hosts = place_job(plan, &error);
    put_text(out, error ? error : "");
    free(error);
    return hosts;
}

static struct bindings bind_host(const struct plan *plan, const uint32_t *hosts, uint32_t host,
                                 const char *env)
{
    struct strings variables = words_of(env ? env : "");
    struct topology topology = topology_read("m");
    uint32_t *ranks = NULL, count = 0;
    for (uint32_t rank = 0; rank < plan_size(plan); rank++)
        if (hosts[rank] == host)
            *APPEND(ranks, count) = rank;
    struct bindings bindings =
        bindings_make(&plan->settings.binding, &topology,
                      &(struct node_ranks){&plan->hosts[host].host, ranks, count, count, &variables});
    free(ranks);
    free(topology.cpus);
    strings_free(&variables);
    return bindings;
}

/* For each host: its name, each rank's CPUS or CPUS/GPUS, and its problem. */
static void check_binding(const struct plan_case *test)
{
    struct plan plan;
    struct buffer out = {0};
    if (test->file)
        write_file("f", test->file, strlen(test->file));
    uint32_t *hosts = place_on_machine(&plan, test->words, test->env, &out);
    for (uint32_t host = 0; hosts && host < plan.host_count; host++) {
        struct bindings made = bind_host(&plan, hosts, host, test->env);
        if (plan.host_count > 1)
            put_format(&out, "%s: ", plan.hosts[host].host.name);
        for (uint32_t i = 0; !made.refused && i < made.cpus.count; i++)
            put_format(&out, "%s%s%s ", *made.cpus.items[i] ? made.cpus.items[i] : "-",
                       *made.gpus.items[i] ? "/" : "", made.gpus.items[i]);
        if (made.problem)
            put_format(&out, "%s %s ", made.refused ? "REFUSED" : "WARNED", made.problem);
        bindings_free(&made);
    }
    out.size -= out.size > 0;
    ck_assert_msg(text_equal(buffer_text(&out), test->expected), "%s: wanted '%s', got '%s'", test->words,
                  test->expected, out.data);
    buffer_free(&out);
    free(hosts);
    plan_free(&plan);
}

/* 2 sockets, each with 2 NUMA nodes of 2 cores. Core c has the CPUs c and c + 8. */
static const struct shape usual = {2, 2, 2, 2};

static const struct plan_case cases[] = {
    {"-np 1", "-"},
    {"-np 2", "0-3,8-11 4-7,12-15"},
    {"-np 3", "0-1,8-9 2-3,10-11 4-7,12-15"},
    {"-np 6", "0-1,8-9 2,10 3,11 4-5,12-13 6,14 7,15"},
    {"-np 10", "0 8 1,9 2,10 3,11 4 12 5,13 6,14 7,15"},
    {"-np 17", "- - - - - - - - - - - - - - - - -"},
    {"-hosts a:2,b:1", "a: 0-3,8-11 4-7,12-15 b: -"},
    {"-np 2 --map-by node", "0-3,8-11 4-7,12-15"},
    {"-np 2 --bind-to none", "- -"},
    {"-np 2", "- -", "I_MPI_PIN=0"},
    {"-np 2", "0-3,8-11 4-7,12-15", "OMP_NUM_THREADS=8"},
    {"-np 2", "- -", "MKL_NUM_THREADS=9"},
    {"-np 2", "- -", "OMP_NUM_THREADS=3,3"},
    {"-np 2", "- -", "GOMP_CPU_AFFINITY=0-3"},
    {"-np 3 --bind-to core", "0,8 1,9 2,10"},
    {"-np 3 --bind-to hwthread", "0 8 1"},
    {"-np 3 --bind-to socket", "0-3,8-11 4-7,12-15 0-3,8-11"},
    {"-np 2 --bind-to l3cache", "0-1,8-9 2-3,10-11"},
    {"-np 2 --bind-to core:3", "0-2,8-10 4-6,12-14"},
    {"-np 3 --map-by socket --bind-to core", "0,8 1,9 4,12"},
    {"-np 3 --map-by socket --rank-by span --bind-to core", "0,8 4,12 1,9"},
    {"-np 2 --map-by numa", "0-1,8-9 2-3,10-11"},
    {"-np 2 --map-by slot:PE=2 --use-hwthread-cpus", "0,8 1,9"},
    {"--map-by ppr:1:socket:PE=2", "0-1,8-9 4-5,12-13"},
    {"-npersocket 2 --bind-to core", "0,8 1,9 4,12 5,13"},
    {"-hosts a:8,b:8 -np 3 --map-by slot:PE=4", "a: 0-3,8-11 4-7,12-15 b: 0-3,8-11"},
    {"-hosts a,b --map-by ppr:1:socket", "a: 0-3,8-11 4-7,12-15 b: 0-3,8-11 4-7,12-15"},
    {"-np 2 --threads 4", "0-3,8-11 4-7,12-15"},
    {"-np 1 --cpu-set 1 --bind-to core", "1,9"},
    {"-np 2 --cpu-set 1,6", "1,6,9,14 1,6,9,14"},
    {"-np 2 --cpu-list 6,1 --bind-to cpu-list:ordered", "6,14 1,9"},
    {"-np 1 --cpu-set 8",
     "REFUSED --cpu-set names core 8, but the last that the job may use on this host is 7"},
    {"-np 3 --threads 4", "0-3,8-11 4-7,12-15 0-3,8-11 WARNED ranks share CPUs: 3 ranks need 4 cores each, "
                          "and the job may use 8"},
    {"-hosts a:3 -ppn 3 --threads 4 --nooversubscribe",
     "REFUSED ranks share CPUs: 3 ranks need 4 cores each, and the job may use 8, which "
     "--nooversubscribe forbids"},
    {"-np 3 --threads 4 --bind-to core:overload-allowed", "0-3,8-11 4-7,12-15 0-3,8-11"},
    {"-np 2 -bind-to user:0+2,5-6", "0,2 5-6"},
    {"-np 3 -bind-to user:0,1", "0 1 0 WARNED ranks share CPU 0"},
    {"-np 1 -bind-to user:16",
     "REFUSED the job may use no CPU 16 on this host, where it has 2 socket(s), 8 core(s) and 16 CPU(s)"},
    {"-np 3", "3 0 1", "I_MPI_PIN_PROCESSOR_LIST=3,0-1"},
    {"-np 2", "0-1,8-9 2-3,10-11", "I_MPI_PIN_DOMAIN=omp OMP_NUM_THREADS=4"},
    {"-np 2", "0-3,8-11 4-7,12-15", "I_MPI_PIN_DOMAIN=auto"},
    {"-np 2", "0-3 4-7", "I_MPI_PIN_DOMAIN=[0x0f,f0]"},
    {"-rf f", "a: 5-6,13-14 8 b: 0-1,8-9", NULL,
     "rank 0=a slot=1:1-2\nrank 2=a slot=0:0:1\nrank 1=b slot=0,1"},
    {"-rf f",
     "REFUSED the job may use no slot=2:0 on this host, where it has 2 socket(s), 8 core(s) and 16 CPU(s)",
     NULL, "rank 0=a slot=2:0"},

    {"-np 2 --gpus-per-rank 2", "0-3,8-11/2,3 4-7,12-15/0,1"},
    {"-np 2 --gpus-per-rank 2 --bind-to none", "-/0,1 -/2,3"},
    {"-np 4 --gpus-per-rank 1 --threads 2", "0-1,8-9/2 2-3,10-11/3 4-5,12-13/0 6-7,14-15/1"},
    {"-np 3 -gpus-per-proc 1 --bind-to core", "0,8/2 1,9/3 2,10/0"},
    {"-np 2 --gpus-per-rank 1 --bind-to socket", "0-3,8-11/GPU-30c 4-7,12-15/1",
     "CUDA_VISIBLE_DEVICES=1,GPU-30c"},
    {"-np 2 --gpus-per-rank 1 --bind-to none",
     "-/3 -/3 WARNED ranks share GPUs, as this host has only 1 for them", "CUDA_VISIBLE_DEVICES=3"},
    {"-np 1 --gpus-per-rank 5",
     "REFUSED --gpus-per-rank is 5, but the job may use 4 NVIDIA or AMD GPUs on this host"},
};

START_TEST(binds)
{
    make_machine(usual);
    make_gpus();
    check_binding(&cases[_i]);
}
END_TEST

START_TEST(finds_amd_gpus)
{
    make_machine(usual);
    make_file("cpu_cores_count 8\nsimd_count 0\n", "m/sys/class/kfd/kfd/topology/nodes/0/properties");
    for (int i = 0; i < 2; i++) {
        char *text = text_format("simd_count 440\ndrm_render_minor %d\n", 128 + i);
        make_file(text, "m/sys/class/kfd/kfd/topology/nodes/%d/properties", 9 + i);
        make_file(i ? "0-3\n" : "4-7\n", "m/sys/class/drm/renderD%d/device/local_cpulist", 128 + i);
        free(text);
    }
    check_binding(&(struct plan_case){"-np 2 --gpus-per-rank 1 --threads 4", "0-3,8-11/1 4-7,12-15/0"});
    check_binding(&(struct plan_case){"-np 1 --gpus-per-rank 1", "-/1", "ROCR_VISIBLE_DEVICES=1"});
    check_binding(&(struct plan_case){"-np 1 --gpus-per-rank 1", "-/1", "HIP_VISIBLE_DEVICES=1"});
}
END_TEST

START_TEST(gives_threads_the_fast_cores_first)
{
    make_machine((struct shape){1, 1, 6, 1});
    for (int cpu = 0; cpu < 6; cpu++)
        make_file(cpu < 4 ? "446\n" : "1024\n", CPU "cpu%d/cpu_capacity", cpu);
    check_binding(&(struct plan_case){"-np 2 --threads 2", "4-5 0-1"});
    check_binding(&(struct plan_case){"-np 2 --bind-to core", "0 1"});
    check_binding(&(struct plan_case){"-np 2", "0-1,4 2-3,5"});
    check_binding(&(struct plan_case){"-np 4", "4 5 0-1 2-3"});
}
END_TEST

START_TEST(reaches_4096_cpus)
{
    make_machine((struct shape){4, 2, 128, 4});
    check_binding(&(struct plan_case){"-np 1 --cpu-set 1023 --bind-to core", "1023,2047,3071,4095"});
}
END_TEST

START_TEST(tells_pmix_the_locality)
{
    make_machine(usual);
    struct topology topology = topology_read("m");
    struct cpuset cpus = {0};
    cpuset_add_list(&cpus, "3-4,11");
    char *locality = topology_locality(&topology, &cpus);
    ck_assert_str_eq(locality, "SK0-1:L31-2:CR3-4:HT6-8:NM1-2");
    free(locality);
    free(topology.cpus);
}
END_TEST

/* Adds a list to a set, and returns whether any of it was there. */
static bool overlaps(struct cpuset *all, const char *list)
{
    struct cpuset added = {0};
    uint32_t before = cpuset_count(all);
    char *own = mem_copy(list, strcspn(list, "/")); /* see struct host */
    ck_assert(cpuset_add_list(&added, own) && cpuset_add_list(all, own));
    free(own);
    return cpuset_count(all) < before + cpuset_count(&added);
}

/*
 * Whatever the mapping: each rank gets as many whole cores as it asked for, ranks share one if and only if
 * that is said, and they never do while the machine has room.
 */
START_TEST(keeps_its_rules_on_random_machines)
{
    static const char *const objects[] = {"slot", "core", "l3cache", "numa", "socket"};
    static const char *const orders[] = {"slot", "node", "fill", "span"};
    uint32_t seed = 2654435761U * (uint32_t)(_i + 1);
    struct shape shape = {1 + draw(&seed, 3), 1 + draw(&seed, 2), 1 + draw(&seed, 5), 1 + draw(&seed, 2)};
    make_machine(shape);
    for (int round = 0; round < 40; round++) {
        uint32_t width = 1 + draw(&seed, LESSER(cores_of(shape), 3)), count = 1 + draw(&seed, 12);
        const char *object = objects[draw(&seed, COUNT(objects))];
        char *words = text_format("-hosts a:%u,b:%u -np %u --map-by %s:PE=%u --rank-by %s", cores_of(shape),
                                  cores_of(shape), count, object, width, orders[draw(&seed, COUNT(orders))]);
        struct plan plan;
        struct buffer out = {0};
        uint32_t *hosts = place_on_machine(&plan, words, NULL, &out);
        ck_assert_msg(hosts && !out.size, "%s: %s", words, buffer_text(&out));
        for (uint32_t host = 0; host < 2; host++) {
            struct bindings made = bind_host(&plan, hosts, host, NULL);
            struct cpuset used = {0};
            bool shared = false;
            for (uint32_t i = 0; i < made.cpus.count; i++) {
                struct cpuset own = {0};
                cpuset_add_list(&own, made.cpus.items[i]);
                ck_assert_msg(cpuset_count(&own) == width * shape.threads, "%s: %s", words,
                              made.cpus.items[i]);
                shared |= overlaps(&used, made.cpus.items[i]);
            }
            ck_assert_msg(shared == (made.problem != NULL), "%s: %s", words,
                          shared ? "silent" : made.problem);
            ck_assert_msg(!shared || count > cores_of(shape) / width * 2, "%s: shared, with room left",
                          words);
            bindings_free(&made);
        }
        plan_free(&plan);
        buffer_free(&out);
        free(hosts);
        free(words);
    }
}
END_TEST

/* Jobs of random shapes enter until one must wait. No CPU and no GPU is then given twice. */
START_TEST(queued_jobs_never_overlap)
{
    static const char *const shapes[] = {"--bind-to core",
                                         "--threads 2",
                                         "--bind-to hwthread",
                                         "--bind-to socket",
                                         "--threads 2 --gpus-per-rank 1",
                                         "--map-by node --bind-to core",
                                         "-ppn 2 --bind-to core"};
    static struct taken held[2];
    struct cpuset cpus[2] = {0}, gpus[2] = {0};
    uint32_t seed = 2654435761U * (uint32_t)(_i + 1), jobs = 0;
    memset(held, 0, sizeof held);
    make_machine(usual);
    make_gpus();
    for (bool fits = true; fits; jobs += fits) {
        char *words = text_format("--queue -hosts a:8,b:8 -np %u %s", 1 + draw(&seed, 3),
                                  shapes[draw(&seed, COUNT(shapes))]),
             *error;
        struct plan plan;
        struct buffer out = {0};
        free(place_on_machine(&plan, words, NULL, &out));
        fits = queue_fit(&plan, (struct taken *[]){&held[0], &held[1]});
        uint32_t *hosts = fits ? place_job(&plan, &error) : NULL;
        for (uint32_t host = 0; hosts && host < 2; host++) {
            struct bindings made = bind_host(&plan, hosts, host, NULL);
            struct cpuset own = {0};
            ck_assert(!overlaps(&held[host].slots, plan.hosts[host].host.slots));
            ck_assert(!overlaps(&held[host].gpus, plan.hosts[host].host.gpus));
            ck_assert_msg(!made.problem, "%s: %s", words, made.problem);
            for (uint32_t i = 0; i < made.cpus.count; i++) {
                ck_assert(*made.cpus.items[i] && cpuset_add_list(&own, made.cpus.items[i]));
                ck_assert_msg(!overlaps(&gpus[host], made.gpus.items[i]), "%s: a GPU is shared", words);
            }
            char *list = cpuset_list(&own);
            ck_assert_msg(!overlaps(&cpus[host], list), "%s: CPUs %s are shared", words, list);
            free(list);
            bindings_free(&made);
        }
        plan_free(&plan);
        buffer_free(&out);
        free(hosts);
        free(words);
    }
    ck_assert_uint_ge(jobs, 2);
}
END_TEST

/* A share is whole cores of one socket where the count allows, and each CPU is in exactly one. */
START_TEST(shares_cover_random_machines)
{
    uint32_t seed = 2654435761U * (uint32_t)(_i + 1);
    struct shape shape = {1 + draw(&seed, 4), 1 + draw(&seed, 2), 1 + draw(&seed, 5), 1 + draw(&seed, 4)};
    make_machine(shape);
    struct topology topology = topology_read("m");
    for (uint32_t ranks = 2; ranks <= topology.count; ranks++) {
        struct shares shares = cpu_shares(&topology, &(struct host){0}, ranks);
        struct cpuset used = {0};
        ck_assert_uint_eq(shares.lists.count, ranks);
        for (uint32_t i = 0; i < ranks; i++) {
            struct cpuset own = {0}, sockets = {0};
            cpuset_add_list(&own, shares.lists.items[i]);
            FOR_EACH_CPU (number, &own)
                cpuset_add(&sockets, number % cores_of(shape) * shape.sockets / cores_of(shape));
            ck_assert(!overlaps(&used, shares.lists.items[i]));
            ck_assert(cpuset_count(&sockets) == 1 || ranks < shape.sockets);
            ck_assert(cpuset_count(&own) % shape.threads == 0 || ranks > cores_of(shape));
            ck_assert(cpuset_count(&own) * ranks == topology.count || cores_of(shape) % ranks ||
                      (ranks % shape.sockets && ranks > shape.sockets));
        }
        ck_assert_uint_eq(cpuset_count(&used), topology.count);
        strings_free(&shares.lists);
    }
    free(topology.cpus);
}
END_TEST

static const struct {
    struct host host;
    uint32_t ranks;
    const char *expected;
} held_slots[] = {
    {{.slots = (char *)"1", .slot_count = 2}, 1, "4-7,12-15"},
    {{.slots = (char *)"0,3", .slot_count = 4}, 2, "0-1,8-9 6-7,14-15"},
    {{.slots = (char *)"5", .slot_count = 16}, 1, "10"},
    {{.slots = (char *)WHOLE_HOST, .slot_count = 4}, 2, "0-3,8-11 4-7,12-15"},
    {{.slots = (char *)"16", .slot_count = 17}, 1, ""},
};

START_TEST(shares_follow_the_slots_of_a_queued_job)
{
    make_machine(usual);
    struct topology topology = topology_read("m");
    struct shares shares = cpu_shares(&topology, &held_slots[_i].host, held_slots[_i].ranks);
    char *all = strings_join(&shares.lists, " ");
    ck_assert_str_eq(all, held_slots[_i].expected);
    free(all);
    strings_free(&shares.lists);
    free(topology.cpus);
}
END_TEST

int main(void)
{
    Suite *suite = suite_create("bind");
    TCase *tests = sandboxed_case(suite);
    tcase_add_loop_test(tests, binds, 0, COUNT(cases));
    tcase_add_test(tests, finds_amd_gpus);
    tcase_add_test(tests, gives_threads_the_fast_cores_first);
    tcase_add_test(tests, reaches_4096_cpus);
    tcase_add_test(tests, tells_pmix_the_locality);
    tcase_add_loop_test(tests, keeps_its_rules_on_random_machines, 0, 30);
    tcase_add_loop_test(tests, queued_jobs_never_overlap, 0, 40);
    tcase_add_loop_test(tests, shares_cover_random_machines, 0, 30);
    tcase_add_loop_test(tests, shares_follow_the_slots_of_a_queued_job, 0, COUNT(held_slots));
    return run_suite(suite);
}
