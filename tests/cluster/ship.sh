# shellcheck shell=bash disable=SC2016,SC2119 # for the ranks' shells; the flags of make_app are optional
# --ship, to nodes that have only busybox and dropbear: no MPI library, and no loader for any other program.
# shellcheck source=tests/lib/ship.sh
source "$SOURCE/tests/lib/ship.sh"

strip_nodes() {
    lab bare n1
    lab bare n2
}

test_each_library_on_bare_nodes() { # each=mpich4,ompi4,mpich5,mvapich,intel,ompi5 limit=120
    use_mpi "$1"
    strip_nodes
    run_mpi "$1" 3 --ship -host n1:2,n2 "$MPI/basic" allreduce
    expect_allreduce 2 2 1
    [[ $1 == mpich4 ]] || expect_success
}

test_hpcc_with_its_result_fetched() { # limit=120
    use_mpi ompi4
    strip_nodes
    sed -E 's/^[0-9]+( +Ns)$/200\1/; s/^[0-9]+( +Ps)$/1\1/' /usr/share/doc/hpcc/examples/_hpccinf.txt >hpccinf.txt
    run mpilite --ship --stage hpccinf.txt --fetch results -host n1,n2 hpcc
    expect_success
    expect_equal "$(ls results)" hpccoutf.txt
    expect_match results/hpccoutf.txt '^Success=1$' '^CommWorldProcs=2$'
}

test_failure_without_ship_suggests_it() { # nodes=1
    make_app
    lab bare n1
    run mpilite --stage app -host n1 ./app
    expect_status 127
    expect_message 'cannot run ./app: .*loader is missing.*; .*try --share or --ship'
    run mpilite --ship -host n1 ./app system 'ls / | grep -c ^lib; readlink /proc/$$/exe'
    expect_success
    expect_stdout 42 0 /bin/busybox
}

# Each generation names the next in another way, and the second runs on a node that joins for it.
test_spawn_by_every_name() { # each=relative,absolute limit=120
    local program=./chain
    [[ $1 == relative ]] || program=$PWD/chain
    use_mpi ompi4
    strip_nodes
    mpicc.openmpi -o chain -xc - <<'C'
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
int main(int argc, char **argv)
{
    char exe[4096] = "", host[64] = "", next[2] = {argv[1][0] + 1}, *arguments[] = {next, argv[2], NULL};
    int step = atoi(argv[1]);
    MPI_Comm parent, child;
    MPI_Info info;
    MPI_Init(&argc, &argv);
    MPI_Comm_get_parent(&parent);
    gethostname(host, sizeof host);
    printf("%d on %s\n", step, host);
    char *names[] = {argv[0], readlink("/proc/self/exe", exe, sizeof exe) > 0 ? exe : "", realpath(argv[0], NULL),
                     argv[2]};
    if (step < 4) {
        MPI_Info_create(&info);
        MPI_Info_set(info, "host", step % 2 ? "n1" : "n2");
        MPI_Comm_spawn(names[step], arguments, 1, info, 0, MPI_COMM_SELF, &child, MPI_ERRCODES_IGNORE);
        MPI_Comm_disconnect(&child);
    }
    if (parent != MPI_COMM_NULL)
        MPI_Comm_disconnect(&parent);
    return MPI_Finalize();
}
C
    cp chain worker
    run mpilite --ship --ship-also worker -host n1,n2 -np 1 "$program" 0 "${program%chain}worker"
    expect_success
    expect_stdout_unordered '0 on n1' '1 on n2' '2 on n1' '3 on n2' '4 on n1'
}

test_stacks_show_the_functions_of_a_shipped_program() { # nodes=1
    make_app
    make_program 'fixed "one' -no-pie -Llib -lanswer -Wl,-rpath,"$PWD/lib"
    start mpilite --ship --name job -host n1 -n 1 ./app wait : -n 1 "$PWD/fixed \"one" wait
    wait_for 20 has_lines 2 '^42$' "$JOB_OUT"
    run mpilite --stacks job --json
    expect_success
    expect_equal "$(grep -c 'pause.*linger at .*main at' "$OUT")" 2
    kill -TERM "$PID"
    finish
}

test_check_compares_the_libraries() { # nodes=3
    make_app
    make_library other/libanswer.so 43
    lab hide n2 lib
    lab hide n3 lib
    AS=root on n3 cp other/libanswer.so lib
    run mpilite --check --json -host 'n[1-3]' ./app
    expect_status 1
    expect_equal "$(jq -r .program "$OUT" | xargs)" 'same missing differs'
    expect_match "$OUT" '"n2".*cannot find libanswer.so; --ship' '"n3".*libanswer.so is not the same as on head; --ship'
    run mpilite --check --ship -host 'n[1-3]' ./app
    expect_success
}

# Debian's cross compiler has its libraries in such a tree. No node here can run what it builds.
test_cross_compilers_tree() { # nodes=1
    local tree=/usr/aarch64-linux-gnu cpu=aarch64
    [[ $(uname -m) != "$cpu" ]] || tree=/usr/x86_64-linux-gnu cpu=x86_64
    CC=$cpu-linux-gnu-gcc make_app
    run mpilite --ship --sysroot "$tree" -v -host n1 --dry-run ./app
    expect_status 0
    expect_match "$ERR" "--ship: $tree/lib/libc.so.6\$" "--ship: $tree/lib/ld-linux" "--ship: $PWD/lib/libanswer.so\$"
    run mpilite --ship --sysroot "$tree" -host n1 ./app
    expect_status 126
    expect_message "n1: ./app is built for $cpu, but the CPU is $(uname -m)"
}

test_shipped_program_starts_another() { # nodes=1 each=cc,musl-gcc
    export CC=$1
    make_app
    make_library "$HOME/tool/libanswer.so" 7
    make_program "$HOME/tool/tool" -L"$HOME/tool" -lanswer -Wl,-rpath,"$HOME/tool"
    cp app beside
    lab bare n1
    run mpilite --ship --ship-also "$HOME/tool/tool" --ship-also beside --fetch . -host n1 ./app system \
        "tool; \$MPILITE_SHIP_ROOT$HOME/tool/tool; chmod +x beside; ./beside; grep -c /root/ /proc/self/maps; true"
    expect_success
    expect_stdout 42 7 7 42 0
    cmp app beside
}

# conda-forge's old glibc stands for a head whose loader has no --argv0.
test_old_loader_starts_another() { # nodes=1
    local tree=$MPI_ROOT/glibc2.28/x86_64-conda-linux-gnu/sysroot
    [[ -d $tree ]] || skip "glibc2.28 is not installed; run 'make setup-all'"
    CC=$MPI_ROOT/glibc2.28/bin/x86_64-conda-linux-gnu-gcc make_app -ldl
    cp app "$HOME/tool"
    lab bare n1
    run mpilite --ship --sysroot "$tree" --ship-also "$HOME/tool" -host n1 "$PWD/app" system tool
    expect_success
    expect_stdout 42 42
}

test_locale_and_conversions() { # nodes=1 each=C.UTF-8,de_DE.UTF-8
    local comma=.
    if [[ $1 != C.* ]]; then
        # Debian keeps such a locale in its archive.
        mkdir -p prefix/usr/lib/locale
        localedef --prefix prefix -i de_DE -f UTF-8 "$1"
        AS=root on head mount --bind "$PWD/prefix/usr/lib/locale" /usr/lib/locale
        comma=,
    fi
    cc -o app -xc - <<'C'
#include <iconv.h>
#include <locale.h>
#include <stdio.h>
#include <stdlib.h>
int main(void)
{
    int set = setlocale(LC_ALL, "") != NULL;
    printf("%d %zu %.1f %d\n", set, mbstowcs(NULL, "\xc3\xa4", 0), 0.5, iconv_open("UTF-16", "ISO-8859-1") != (iconv_t)-1);
}
C
    lab bare n1
    for _ in cold warm; do
        run env -u LC_ALL LANG="$1" mpilite --ship -host n1 ./app
        expect_success
        expect_stdout "1 1 0${comma}5 1"
    done
    run env -u LC_ALL LANG="$1" LOCPATH=/own mpilite --ship -host n1 mpilite sh -c 'echo "$LOCPATH"'
    expect_match "$OUT" '^/own:/.*/usr/lib/locale$'
}

test_parts_of_glibc_travel_together() { # nodes=1
    make_app
    make_library driver/libdriver.so 5 -Wl,--no-as-needed -lm -l:lib{pthread.so.0,dl.so.2,rt.so.1}
    lab bare n1
    run mpilite --ship --stage driver -host n1 ./app open driver/libdriver.so
    expect_success
    expect_stdout 42 5
}

test_rdma_adapter_finds_its_provider() { # nodes=1
    cc -o app -xc - -libverbs <<'C'
#include <infiniband/verbs.h>
#include <stdio.h>
int main(void)
{
    for (struct ibv_device **device = ibv_get_device_list(NULL); device && *device; device++)
        puts(ibv_get_device_name(*device));
}
C
    local verbs=sys/class/infiniband_verbs adapter=sys/class/infiniband/bnxt_re0
    mkdir -p $verbs/uverbs0/device $adapter/device
    echo 6 >$verbs/abi_version
    echo 1 >$verbs/uverbs0/abi_version
    echo bnxt_re0 >$verbs/uverbs0/ibdev
    echo '1: CA' >$adapter/node_type
    echo 'pci:v000014E4d000016D7sv0sd0bc02sc00i00' | tee $verbs/uverbs0/device/modalias >$adapter/device/modalias
    echo 231:192 >$verbs/uverbs0/dev
    lab bare n1
    AS=root on n1 sh -c 'mkdir /run/dev && cp -a /dev/null /dev/zero /dev/urandom /run/dev && mkdir /run/dev/shm /run/dev/infiniband &&
        touch /run/dev/infiniband/uverbs0 && mount -n --bind /run/dev /dev'
    run mpilite --ship --stage sys -host n1 SYSFS_PATH=sys ./app
    expect_status 0
    expect_stdout bnxt_re0
}

test_tmpdir_takes_the_staged_files() { # nodes=1
    on head mkdir data
    run mpilite --ship --tmpdir "$PWD/data" -host n1 pwd
    expect_success
    expect_match "$OUT" "^$PWD/data/mpilite-.*-stage/work\$"
    expect_equal "$(ls data)" ''
    run mpilite --ship --tmpdir /nowhere -host n1 pwd
    expect_status 125
    expect_message 'n1.*--tmpdir /nowhere is missing'
}

test_absolute_link_to_what_a_node_lacks() { # nodes=1
    mkdir case
    ln -s /usr/share case/data
    lab bare n1
    run mpilite --stage case -host n1 true
    expect_message 'n1: warning: a staged link leads to /usr/share, which this node lacks'
}
