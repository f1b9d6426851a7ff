/* Hostfiles, host lists with ranges, and schedulers' allocations. */
#include <sys/utsname.h>

#include "common/hostlist.h"
#include "tests/unit/plan_cases.h"

#pragma GCC diagnostic ignored "-Wmissing-field-initializers"

static const struct {
    const char *text, *expected;
} files[] = {
    {"n1", "hosts n1:1"},
    {"n1:4\nn2:22", "hosts n1:4 n2:22"},
    {"n1:4:mlx5_0\nn2:4:mlx5_0:1\nn3:mlx5_0",
     "hosts n1:4 n2:4 n3:1\n" WARNING("f:1: the adapter 'mlx5_0' has no effect\n!") WARNING("f:2*")},
    {"n1:4:8", USAGE("f:1: slot count given twice")},
    {"n1 slots=4\nn2 cpu=3\nn3 count=2\nn4:5 slots=5", "hosts n1:4 n2:3 n3:2 n4:5"},
    {"n1:4 slots=2", USAGE("f:1: slot count given twice")},
    {"n1 4\nn2 2 all.q@n2 UNDEFINED\nn3 1 all.q@n3 0,0:0,1", "hosts n1:4 n2:2 n3:1"},
    {"n1 4 joe@n2 2", USAGE("f:1: one host per line (found 'joe@n2' after 'n1')")},
    {"n1 max_slots=8\nn2 slots=2 max-slots=3\nn3 slots_max=2\nn4 cpu-max=2\nn5 max_count=2",
     "hosts n1:8/max=8 n2:2/max=3 n3:2/max=2 n4:2/max=2 n5:2/max=2"},
    {"n1 slots=4 max_slots=2", USAGE("f:1: max_slots is less than slots")},
    {"joe@n1:2\nn2 user=joe\nn3 username=joe\nn4 user_name=joe\nn5 user-name=joe",
     "hosts joe@n1:2 joe@n2:1 joe@n3:1 joe@n4:1 joe@n5:1"},
    {"joe@n1 user=ann", USAGE("f:1: user given twice")},
    {"-x@n1", USAGE("f:1: bad user name '-x'")},
    {"n1 port=2222", "hosts n1:1/port=2222"},
    {"n1 port=0", USAGE("f:1: bad port '0'")},
    {"n1 port=65536", USAGE("f:1: bad port '65536'")},
    {"n1:2222", WARNING("f:1: ':2222' means that many slots; for a port, write port=2222")},
    {"n1:0\nn2 slots=0\nn3 cpu=2 schedule=no\nn4\njoe@n5\n^N5\nn5:2", "hosts n4:1"},
    {"n1:0", USAGE("no host has a slot to run on")},
    {"n1:2 binding=user:0,1 ifhn=a\nn2 prefix=/a sockets=2 cores=4 boards=1",
     "hosts n1:2 n2:1\n" WARNING("f:1: binding= has no effect\n!") WARNING("f:2*")},
    {"n1 slot=2", USAGE("f:1: unknown key 'slot' (did you mean 'slots'?)")},
    {"n1 temperature=2", USAGE("f:1: unknown key 'temperature'")},
    {"n1\nn2\nN1:2\nn1.lan\njoe@n1\nn1 port=2",
     "hosts n1:3 n2:1 n1.lan:1 joe@n1:1 n1:1/port=2\nranks n1 n2 n1 n1 n1.lan n1 n1"},
    {"fd00::5\n[fd00::6]:4\nfe80::1%eth0 slots=2\nfd00::5:4\nfd00::7 : 3\nfd00:: 2\njoe@[10.0.0.1]",
     "hosts fd00::5:1 fd00::6:4 fe80::1%eth0:2 fd00::5:4:1 fd00::7:3 fd00:::2 joe@10.0.0.1:1"},
    {"fd00::zz", USAGE("f:1: bad host name 'fd00::zz'")},
    {"10.0.0.[1-2]:2", "hosts 10.0.0.1:2 10.0.0.2:2"},
    {"n[08-10]:2\nm[9-10,7] user=u", "hosts n08:2 n09:2 n10:2 u@m9:1 u@m10:1 u@m7:1"},
    {"r[1-2]n[1-2]", "ranks r1n1 r1n2 r2n1 r2n2"},
    {"n[4-1]", USAGE("f:1: bad range '4-1'")},
    {"n[]", USAGE("f:1: bad range ''")},
    {"n[1-4", USAGE("f:1: missing ']'")},
    {"n[0-65536]", USAGE("f:1: more than 65536 hosts")},
    {"n[1-999]m[1-999]k[1-999]", USAGE("f:1: more than 65536 hosts")},
    {"n[1-65536]\nm", USAGE("f:2: more than 65536 hosts")},
    {"# a\nn1 # b\n// c\n\n  \nn2// d\nn3#e", "ranks n1 n2 n3"},
    {"127.0.0.1\nLocalhost:2\n::1\nme@localhost", "hosts 127.0.0.1:5/local"},
    {"localhost port=22\njoe@localhost", "hosts localhost:1/port=22 joe@localhost:1"},
    {"n1:2\r\n\tn2\tslots=3 \rn3", "hosts n1:2 n2:3 n3:1"},
    {"n1\r\nn2\r;", USAGE("f:3: bad host name ';'")},
    {"\xef\xbb\xbfn1\xc2\xa0slots=2\nn\xe2\x80\x8b"
     "2",
     "hosts n1:2 n2:1"},
    {"{\\rtf1 n1}", USAGE("f:1: not a plain text file")},
    {"n1 : 4\nn2 slots = 4\nN3 SLOTS=4\nn4, slots=4, user=u,\nn5,", "hosts n1:4 n2:4 N3:4 u@n4:4 n5:1"},
    {"127.0.0.1 localhost\n::1 ip6-localhost ip6-loopback\nff00:: ip6-mcastprefix\n10.0.0.5 n1 n1.lan\n"
     "10.0.0.6 n2:2\n10.0.0.7 n3 n3.lan slots=3\n10.0.0.8 4",
     "hosts n1:1 n2:2 n3:3 10.0.0.8:4"},
    {"n1 n2", USAGE("f:1: one host per line (found 'n2' after 'n1')")},
    {"n1,n2", USAGE("f:1: one host per line (found 'n2' after 'n1')")},
    {"n1:2,n2:2", USAGE("f:1: one host per line (found 'n2:2' after 'n1')")},
    {"10.0.0.1 10.0.0.2", USAGE("f:1: one host per line*")},
    {"10.0.0.1,n2", USAGE("f:1: one host per line*")},
    {"n1:", USAGE("f:1: bad slot count ''")},
    {"n1:-2", USAGE("f:1: bad slot count '-2'")},
    {"n1:2.5", USAGE("f:1: bad slot count '2.5'")},
    {"n1 slots=x", USAGE("f:1: bad slot count 'x'")},
    {"n1:65537", USAGE("f:1: bad slot count '65537'")},
    {"-oX", USAGE("f:1: bad host name '-oX'")},
    {"n1;ls", USAGE("f:1: bad host name 'n1;ls'")},
    {"n\xe9\x01", USAGE("f:1: bad host name 'n\\xe9\\x01'")},
    {"\033[32mn1", USAGE("f:1: bad host name '\\x1b[32mn1'")},
    {":4", USAGE("f:1: bad host name ':4'")},
    {"", USAGE("no hosts in 'f'")},
    {"# only this\n", USAGE("no hosts in 'f'")},
};

#define BYTES(text) text, sizeof(text) - 1
static const struct {
    const char *bytes;
    size_t size;
    const char *expected;
} encoded[] = {
    {BYTES("\xff\xfen\0:\0"
           "2\0\r\0\n\0#\0\x3d\xd8\x00\xde"),
     "hosts n:2"},
    {BYTES("\xfe\xff\0n\0\xa0\0"
           "2"),
     "hosts n:2"},
    {BYTES("n\0:\0"
           "2\0"),
     "hosts n:2"},
    {BYTES("\0n\0:\0"
           "2"),
     "hosts n:2"},
    {BYTES("n1\nn2\0\n"), USAGE("f:1: not a plain text file")},
};

static const struct plan_case sources[] = {
    {"-f f x", USAGE("cannot read hostfile 'f': No such file or directory")},
    {"-f . x", USAGE("cannot read hostfile '.': Is a directory")},
    {"-host b x", "ranks b", "MPILITE_HOSTFILE=f", "a"},
    {"x", "ranks a", "MPILITE_HOSTFILE=f SLURM_NODELIST=b", "a"},
    {"x", USAGE("cannot read hostfile 'f'*"), "MPILITE_HOSTFILE=f"},
    {"x", "ranks b", "HYDRA_HOST_FILE=f LSB_HOSTS=b", "a"},

    {"x", "ranks n01 n02 n03 n07 gpu5\nslurm srun",
     "SLURM_JOB_NODELIST=n[01-03,07],gpu5 SLURM_NODELIST=z LSB_HOSTS=z"},
    {"x", "hosts n1-ib:2 n2-ib:2 n3-ib:2 a:1 b:4",
     "SLURM_NODELIST=n[1-3]-ib,a,b SLURM_TASKS_PER_NODE=2(x3),1,4 SLURM_JOB_CPUS_PER_NODE=9"},
    {"x", "hosts a:4 b:1", "SLURM_NODELIST=a,b SLURM_JOB_CPUS_PER_NODE=8,1 SLURM_CPUS_PER_TASK=2"},
    {"x", USAGE("SLURM_TASKS_PER_NODE: '2(x3)' does not fit the allocation's 2 hosts"),
     "SLURM_NODELIST=a,b SLURM_TASKS_PER_NODE=2(x3)"},
    {"x", USAGE("SLURM_TASKS_PER_NODE: '2' does not fit*"), "SLURM_NODELIST=a,b SLURM_TASKS_PER_NODE=2"},
    {"x", USAGE("SLURM_TASKS_PER_NODE: bad slot counts '2(x2'"),
     "SLURM_NODELIST=a,b SLURM_TASKS_PER_NODE=2(x2"},
    {"x", USAGE("SLURM_NODELIST: missing ']'"), "SLURM_NODELIST=n[1-2"},
    {"x", USAGE("SLURM_NODELIST: bad host name '-oX'"), "SLURM_NODELIST=-oX"},
    {"-host z x", "ranks z\nslurm srun", "SLURM_NODELIST=n[1-2"},
    {"x", "slurm srun --external-launcher",
     "SLURM_NODELIST=a I_MPI_HYDRA_BOOTSTRAP=slurm HYDRA_LAUNCHER_EXTRA_ARGS=--external-launcher"},
    {"-launcher ssh x", "shell ssh",
     "SLURM_NODELIST=a I_MPI_HYDRA_BOOTSTRAP=slurm HYDRA_LAUNCHER_EXTRA_ARGS=--external-launcher"},
    {"x", "shell mine", "SLURM_NODELIST=a I_MPI_HYDRA_BOOTSTRAP=slurm MPILITE_RSH=mine"},

    {"x", "ranks n1 n1 n2 n2\nshell ssh", "PBS_NODEFILE=f LSB_HOSTS=z", "n1\nn1\nn2\nn2\n"},
    {"x", USAGE("PBS_NODEFILE: cannot read hostfile 'f'*"), "PBS_NODEFILE=f"},
    {"x", "hosts n1:4 n2:2", "LSB_MCPU_HOSTS=n1~4~n2~2~ LSB_HOSTS=z"},
    {"x", USAGE("LSB_MCPU_HOSTS: no slot count after 'n2'"), "LSB_MCPU_HOSTS=n1~4~n2"},
    {"x", "hosts n1:2", "LSB_DJOB_HOSTFILE=f LSB_HOSTS=z", "n1\nn1\n"},
    {"x", "ranks n1 n1 n2", "LSB_HOSTS=n1~n1~n2"},
    {"x", USAGE("LSB_HOSTS: no hosts"), "LSB_HOSTS=~"},
    {"x", "hosts n1:5 n2:2", "PE_HOSTFILE=f", "n1 4 all.q@n1 UNDEFINED\nn2 2 q 0\nn1 1 b.q@n1 <NULL>\n"},
    {"x", USAGE("PE_HOSTFILE: f:2: bad slot count 'x'"), "PE_HOSTFILE=f", "n1 4\nn2 x\n"},
};

static const struct {
    const char *names, *folded;
} folds[] = {
    {"", ""},
    {"n03 n04 gpu5 n05 n07 n06", "n[03-07],gpu5"},
    {"n40 n07 n12", "n[07,12,40]"},
    {"n9 n10 n09 n9", "n[9,09-10]"},
    {"n99 n100", "n[99-100]"},
    {"n n1 n2 head head", "n,n[1-2],head"},
    {"r1n1-ib r1n2-ib r2n1-ib", "r1n[1-2]-ib,r2n1-ib"},
    {"fd00::1 fd00::2", "fd00::1,fd00::2"},
    {"n12345678901 n12345678902", "n12[345678901-345678902]"},
};

START_TEST(reads_file)
{
    check_case(&(struct plan_case){"-hostfile f x", files[_i].expected, "LOGNAME=me", files[_i].text});
}
END_TEST

START_TEST(decodes_file)
{
    write_file("f", encoded[_i].bytes, encoded[_i].size);
    check_case(&(struct plan_case){"-hostfile f x", encoded[_i].expected});
}
END_TEST

START_TEST(reads_source)
{
    check_case(&sources[_i]);
}
END_TEST

START_TEST(reads_pipe)
{
    int ends[2];
    ck_assert(pipe(ends) == 0 && file_write(ends[1], "a:2\n", 4));
    close(ends[1]);
    char *words = text_format("-f /dev/fd/%d x", ends[0]);
    check_case(&(struct plan_case){words, "ranks a a"});
    free(words);
}
END_TEST

START_TEST(limits_names_but_not_lines)
{
    char *wide = text_format("n1%100000s:3 # %0100000d", "", 0), *name = text_format("n%0255d", 0);
    check_case(&(struct plan_case){"-f f x", "hosts n1:3", NULL, wide});
    check_case(&(struct plan_case){"-f f x", USAGE("f:1: bad host name*"), NULL, name});
    check_case(&(struct plan_case){"-f f x", "0 count 1", NULL, name + 1});
    free(wide);
    free(name);
}
END_TEST

START_TEST(knows_own_name)
{
    struct utsname system;
    ck_assert(uname(&system) == 0);
    char *words = text_format("-host %s,localhost x", system.nodename);
    char *expected = text_format("hosts %s:2/local", system.nodename);
    check_case(&(struct plan_case){words, expected});
    free(words);
    free(expected);
}
END_TEST

START_TEST(folds_names)
{
    struct strings names = words_of(folds[_i].names);
    struct buffer out = {0};
    hostlist_fold(&names, &out);
    ck_assert_str_eq(buffer_text(&out), folds[_i].folded);
    buffer_free(&out);
    strings_free(&names);
}
END_TEST

int main(void)
{
    Suite *suite = suite_create("hosts");
    TCase *tests = sandboxed_case(suite);
    tcase_add_loop_test(tests, reads_file, 0, COUNT(files));
    tcase_add_loop_test(tests, decodes_file, 0, COUNT(encoded));
    tcase_add_loop_test(tests, reads_source, 0, COUNT(sources));
    tcase_add_test(tests, reads_pipe);
    tcase_add_test(tests, limits_names_but_not_lines);
    tcase_add_test(tests, knows_own_name);
    tcase_add_loop_test(tests, folds_names, 0, COUNT(folds));
    return run_suite(suite);
}
