/* The machine here has 2 sockets of 2 cores of 2 threads, numbered as Linux does: core c has CPUs c and c
 * + 4. */
#include <sys/stat.h>

#include "agent/ranks/cpu_bind.h"
#include "tests/unit/plan_cases.h"

static const struct {
    unsigned allowed; /* a bit for each CPU */
    enum bind_unit unit;
    uint32_t width, index;
    const char *list, *locality;
} cases[] = {
    {0xff, BIND_CORE, 1, 0, "0,4", "SK0:L30:L20:L10:CR0:HT0-1:NM0"},
    {0xff, BIND_CORE, 1, 3, "3,7", "SK1:L31:L23:L13:CR3:HT6-7:NM1"},
    {0xff, BIND_CORE, 1, 5, "1,5", "SK0:L30:L21:L11:CR1:HT2-3:NM0"},
    {0xff, BIND_CORE, 2, 1, "2-3,6-7", "SK1:L31:L22-3:L12-3:CR2-3:HT4-7:NM1"},
    {0xff, BIND_CORE, 3, 1, "0-1,3-5,7", "SK0-1:L30-1:L20-1,3:L10-1,3:CR0-1,3:HT0-3,6-7:NM0-1"},
    {0xff, BIND_CORE, 9, 2, "0-7", "SK0-1:L30-1:L20-3:L10-3:CR0-3:HT0-7:NM0-1"},
    {0xff, BIND_HWTHREAD, 1, 1, "4", "SK0:L30:L20:L10:CR0:HT1:NM0"},
    {0xff, BIND_SOCKET, 1, 1, "2-3,6-7", "SK1:L31:L22-3:L12-3:CR2-3:HT4-7:NM1"},
    {0xff, BIND_NUMA, 1, 2, "0-1,4-5", "SK0:L30:L20-1:L10-1:CR0-1:HT0-3:NM0"},
    {0x4c, BIND_CORE, 1, 1, "3", "SK0:L30:L21:L11:CR1:HT2:NM0"},
    {0x4c, BIND_NUMA, 1, 1, "2-3,6", "SK0:L30:L20-1:L10-1:CR0-1:HT0-2:NM0"},
    {0x03, BIND_NONE, 1, 1, "0-1", "SK0:L30:L20-1:L10-1:CR0-1:HT0-1:NM0"},
};

static void make_file(int cpu, const char *name, const char *text)
{
    char *path = cpu < 0 ? text_format("devices/system/node/%s", name)
                         : text_format("devices/system/cpu/cpu%d/%s", cpu, name);
    for (char *slash = path; (slash = strchr(slash, '/')); *slash++ = '/') {
        *slash = '\0';
        mkdir(path, 0700);
    }
    write_file(path, text, strlen(text));
    free(path);
}

static struct topology *read_machine(unsigned mask, bool with_caches_and_numa)
{
    static const char *const cores[] = {"0,4\n", "1,5\n", "2,6\n", "3,7\n"}, *const sockets[] = {"0-1,4-5\n",
                                                                                                 "2-3,6-7\n"};
    cpu_set_t allowed;
    CPU_ZERO(&allowed);
    for (int cpu = 0; cpu < 8; cpu++) {
        if (mask >> cpu & 1)
            CPU_SET(cpu, &allowed);
        make_file(cpu, "topology/core_siblings_list", sockets[cpu % 4 / 2]);
        make_file(cpu, "topology/thread_siblings_list", cores[cpu % 4]);
        if (!with_caches_and_numa)
            continue;
        make_file(cpu, "cache/index0/shared_cpu_list", cores[cpu % 4]);
        make_file(cpu, "cache/index2/shared_cpu_list", cores[cpu % 4]);
        make_file(cpu, "cache/index3/shared_cpu_list", sockets[cpu % 4 / 2]);
    }
    if (with_caches_and_numa) {
        make_file(-1, "online", "0-1,8\n");
        make_file(-1, "node0/cpulist", sockets[0]);
        make_file(-1, "node1/cpulist", "\n"); /* only memory */
        make_file(-1, "node8/cpulist", sockets[1]);
    }
    return topology_read(".", &allowed);
}

START_TEST(binds)
{
    struct topology *topology = read_machine(cases[_i].allowed, true);
    struct binding binding = binding_for(topology, cases[_i].unit, cases[_i].width, cases[_i].index);
    ck_assert_str_eq(binding.list, cases[_i].list);
    ck_assert_str_eq(binding.locality, cases[_i].locality);
    ck_assert(CPU_ISSET(*binding.list - '0', &binding.cpus));
    binding_free(&binding);
    topology_free(topology);
}
END_TEST

START_TEST(does_without_caches_and_numa)
{
    struct topology *topology = read_machine(0xff, false);
    struct binding binding = binding_for(topology, BIND_NUMA, 1, 1);
    ck_assert_str_eq(binding.locality, "SK0-1:CR0-3:HT0-7:NM0");
    ck_assert_int_eq(CPU_COUNT(&binding.cpus), 8);
    binding_free(&binding);
    topology_free(topology);
}
END_TEST

START_TEST(needs_a_topology)
{
    cpu_set_t allowed;
    ck_assert(sched_getaffinity(0, sizeof allowed, &allowed) == 0);
    ck_assert_ptr_null(topology_read(".", &allowed));
    ck_assert_ptr_null(read_machine(0, true));
}
END_TEST

int main(void)
{
    Suite *suite = suite_create("bind");
    TCase *tests = sandboxed_case(suite);
    tcase_add_loop_test(tests, binds, 0, COUNT(cases));
    tcase_add_test(tests, does_without_caches_and_numa);
    tcase_add_test(tests, needs_a_topology);
    return run_suite(suite);
}
