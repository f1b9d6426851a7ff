# shellcheck shell=bash disable=SC2016 # the board expands these
# The releases on a real ARM kernel, driven from this machine's CPU type. `make test-board` makes dist/ first.
# shellcheck source=tests/lib/board.sh
source "$SOURCE/tests/lib/board.sh"

RELEASE=$SOURCE/dist/mpilite.$(uname -m)

test_release_is_sent_and_runs_a_job() { # nodes=1 limit=240 each=aarch64,armhf
    local -A bits=([aarch64]=64 [armhf]=32) machine=([aarch64]=aarch64 [armhf]=armv8l)
    BOARD_BITS=${bits[$1]} boot_board
    # Two NUMA nodes, no libraries, and no route out.
    on_board 'uname -m; cat /sys/devices/system/node/online; ls -d /lib* /usr 2>&-; ip route | cut -d " " -f 1' >facts
    expect_file facts "${machine[$1]}" 0-1 198.18.0.0/24

    cp "$BOARD/pmi1_client-$1" client
    run "$RELEASE" --link tcp --stage client -host board -n 2 ./client : -host n1 "$STAGE/tools/pmi1_client"
    expect_success
    expect_stdout 'pmi1 size 3 ok'

    start "$RELEASE" -host board:2 sh -c 'setsid sleep 600 & echo ready; wait'
    wait_for 60 has_lines 2 ready "$JOB_OUT"
    kill -TERM "$PID"
    finish
    expect_status 143
    expect_board_clean
}

test_cross_built_program_is_shipped_and_its_results_fetched() { # nodes=1 limit=400 each=mpich4,ompi4
    use_mpi "$1"
    boot_board
    cp "$BOARD/results-$1" app
    echo 21 >input
    run "$RELEASE" --ship --sysroot "$SYSROOT" --stage input --fetch results -host board -np 2 ./app input
    expect_success
    expect_equal "$(ls -A results)" $'result.0\nresult.1'
    expect_file results/result.0 'aarch64 42'
    expect_file results/result.1 'aarch64 42'
    expect_board_clean
}

# The board's root is an initramfs, which cannot be pivoted away.
test_ranks_write_one_file_in_a_shared_directory() { # nodes=1 limit=400
    use_mpi mpich4
    boot_board
    cp "$BOARD/results-mpich4" app
    mkdir data
    echo 21 >data/input
    run "$RELEASE" --share-dir . --share-dir data:ro --ship --sysroot "$SYSROOT" -host board -np 2 ./app data/input
    expect_success
    expect_file result.0 'aarch64 42'
    expect_file result.1 'aarch64 42'
    run "$RELEASE" --share-dir . -host board:2,n1:2 sh -c 'for _ in $(seq 20); do echo "$MPILITE_RANK" >>log; done'
    expect_success
    expect_equal "$(sort log | uniq -c | xargs)" '20 0 20 1 20 2 20 3'
    run "$RELEASE" --share -host board true
    expect_status 125
    expect_message 'board: --share cannot run the software of a head with x86_64 on aarch64'
    expect_board_clean
}

test_ranks_are_bound_to_numa_nodes() { # nodes=1 limit=240
    boot_board
    local cpus=(awk '$1 == "Cpus_allowed_list:" { print $2 }' /proc/self/status)
    run "$RELEASE" -l -host board -wdir / --map-by ppr:1:numa "${cpus[@]}"
    expect_success
    expect_stdout_unordered '[0] 0-1' '[1] 2-3'
    run "$RELEASE" -l -host board:4 -wdir / --map-by numa --rank-by span --bind-to core "${cpus[@]}"
    expect_success
    expect_stdout_unordered '[0] 0' '[1] 2' '[2] 1' '[3] 3'
}

test_shares_and_a_cpu_quota() { # nodes=1 limit=240
    BOARD_QUOTA=200000 boot_board
    local show=(sh -c 'echo $(grep Cpus_allowed_list /proc/self/status | cut -f 2) $OMPI_MCA_mpi_yield_when_idle $OMP_NUM_THREADS')
    run "$RELEASE" -host board -wdir / "${show[@]}"
    expect_success
    expect_stdout '0-3 0 2'
    run "$RELEASE" -l -host board:2 -wdir / "${show[@]}"
    expect_stdout_unordered '[0] 0-1 0 1' '[1] 2-3 0 1'
    run "$RELEASE" -host board:4 -wdir / "${show[@]}"
    expect_stdout_unordered {0..3}' 1 1'
    expect_board_clean
}

test_kill_for_memory_is_told_from_an_ordinary_one() { # nodes=1 limit=300
    boot_board
    run "$RELEASE" -host board -wdir / tail /dev/zero
    expect_status 137
    expect_message 'was killed by SIGKILL; it was probably out of memory: it peaked at [0-9]{2,3}\.[0-9]M, and its node has 2[0-9]{2}\.[0-9]M$'
    run "$RELEASE" -host board -wdir / sh -c 'kill -KILL $$'
    expect_stderr 'mpilite: rank 0 on board was killed by SIGKILL'
}
