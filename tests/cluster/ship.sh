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
    expect_message 'cannot run ./app: .*loader is missing.*; --ship sends'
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
