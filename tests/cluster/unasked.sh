# shellcheck shell=bash disable=SC2016 # for the ranks' shells
# The causes that mpilite names without --check.

# own_copy NODE FILE PATH: only that node has FILE at PATH.
own_copy() {
    AS=root on "$1" mount -n --bind "$PWD/$2" "$3"
}

admit_only_ssh() {
    lab firewall n1 "tcp dport != 22 $1"
    lab firewall n2 "tcp dport != 22 $1"
}

test_silent_job_behind_a_firewall() { # limit=90
    use_mpi ompi4
    admit_only_ssh drop
    start mpilite --timeout 80 -host n1,n2 nice -n 19 "$MPI/basic" allreduce
    wait_for 45 has_lines 1 '^mpilite: n[12]: warning: cannot reach n[12] by TCP, as MPI must; look for a firewall$' "$JOB_ERR"
    kill -TERM "$PID"
    finish
    expect_message firewall
    wait_for 5 is_clean
}

test_failure_behind_a_firewall() { # each=abort,stall
    use_mpi ompi4
    admit_only_ssh drop
    echo 'from mpi4py import MPI; import sys; sys.argv[1] == "abort" and MPI.COMM_WORLD.Abort(3); MPI.COMM_WORLD.barrier()' >run.py
    run mpilite --stall-timeout 8 -host n1,n2 nice /usr/bin/python3 run.py "$1"
    expect_status 3 124
    expect_equal "$(grep -c '^mpilite: n[12]: warning: cannot reach n[12] by TCP' "$ERR")" 1
    expect_clean
}

# Its ranks never talk to each other, so the firewall does it no harm.
test_healthy_silent_job_hears_nothing() { # limit=90
    use_mpi ompi4
    admit_only_ssh drop
    start mpilite -host n1,n2 /usr/bin/python3 -c 'from mpi4py import MPI
import os, time
while not os.path.exists("go"): time.sleep(0.2)'
    holds_for 25 test ! -s "$JOB_ERR"
    touch go
    finish
    expect_success
    run mpilite -host n1,n2 sh -c '[ $MPILITE_RANK = 0 ]'
    expect_message 'rank 1 on n2 exited with status 1$'
}

test_other_mpi_library_on_one_node() {
    use_mpi ompi4
    local library
    library=$(realpath "$(ldd "$MPI/basic" | awk '/libmpi\.so/ { print $3 }')")
    { cat "$library" && echo other; } >other.so
    own_copy n2 other.so "$library"
    run mpilite -host n1,n2 "$MPI/basic" allreduce
    expect_success
    run mpilite -host n1,n2 sh -c "$MPI/basic allreduce; exit 3"
    expect_status 3
    expect_match "$ERR" '^mpilite: n2: warning: the MPI library is not the same as .*/libmpi.so.* on n1; --share or --ship'
}

test_older_program_on_one_node() { # nodes=3
    echo 'int main(void) { return 0; }' | cc -xc - -o app
    echo 'int main(int n) { return n < 1; }' | cc -xc - -o older
    echo 'print(1)' >run.py && echo 'print(2)' >older.py
    own_copy n2 older "$PWD/app"
    own_copy n3 older.py "$PWD/run.py"
    own_copy n1 older /usr/bin/true
    run mpilite -host 'n[1-3]' ./app
    expect_status 0
    expect_message '^mpilite: n2: warning: ./app is not the same file as on the head; --share or --ship'
    run mpilite -host 'n[1-3]' /usr/bin/python3 -u run.py
    expect_message '^mpilite: n3: warning: run.py is not the same file'
    run mpilite -host 'n[1-3]' true
    expect_success
    # The head has a build for its own CPU, and n2 one for another.
    AS=root on head mount -n --bind /usr/aarch64-linux-gnu/lib/libc.so.6 "$PWD/app"
    run mpilite -host n2 ./app
    expect_success
}

test_file_that_a_node_lacks() {
    mkdir modules && echo 'print(1)' >modules/solver.py
    lab hide n2 modules
    PYTHONPATH=$PWD/modules run mpilite -host n1,n2 /usr/bin/python3 -c 'import solver'
    expect_status 1
    expect_match "$ERR" '^mpilite: rank 1 on n2 exited with status 1; if that node lacks a file that this host has, try --share or --ship$'
    run mpilite cat missing
    expect_no_match "$ERR" --share
}

NOT_SHARED='^mpilite: n2: warning: the working directory is not shared with n1, as MPI-IO needs; use --share'

test_mpi_io_in_a_staged_directory() { # limit=90
    use_mpi ompi5
    mkdir out
    start mpilite --timeout 80 --stage out --no-fetch -host n1,n2 nice -n 19 "$MPI/traffic" kinds out/file
    wait_for 45 has_lines 1 "$NOT_SHARED" "$JOB_ERR"
    kill -TERM "$PID"
    finish
}

test_mpi_io_in_each_nodes_own_directory() {
    use_mpi ompi4
    on head mkdir out
    AS=root on n2 mount -n -t tmpfs -o "uid=$TEST_UID" tmpfs "$PWD/out"
    run mpilite --stall-timeout 8 -wdir out -host n1,n2 nice -n 19 /usr/bin/python3 -c 'from mpi4py import MPI
print("opening", flush=True)
MPI.File.Open(MPI.COMM_WORLD, "file", MPI.MODE_CREATE | MPI.MODE_WRONLY)'
    expect_status 124
    expect_match "$ERR" "$NOT_SHARED"
}

test_mpi_io_in_a_shared_directory_is_no_cause() {
    use_mpi ompi4
    run mpilite --stall-timeout 5 -host n1,n2 /usr/bin/python3 -c 'import glob, time; from mpi4py import MPI
file = MPI.File.Open(MPI.COMM_WORLD, "file", MPI.MODE_CREATE | MPI.MODE_WRONLY)
print(*glob.glob("*.lock"), flush=True)
time.sleep(60)'
    expect_status 124
    expect_match "$OUT" '^file-.*lock$'
    expect_no_match "$ERR" warning
}

test_mpi_io_that_fails_for_a_file_on_another_node() {
    touch input
    run mpilite --stage input --no-fetch -host n1,n2 "$MPI_ROOT/python/bin/python" -m mpi4py -c 'from mpi4py import MPI
MPI.File.Open(MPI.COMM_WORLD, "file", MPI.MODE_CREATE | MPI.MODE_WRONLY)'
    expect_status 1
    expect_match "$ERR" '^mpilite: .*--share'
}

test_full_shared_memory() { # nodes=1
    use_mpi mpich5
    cc -xc - -o window -I"$MPI_ROOT/mpich5/include" -L"$MPI_ROOT/mpich5/lib" -Wl,-rpath,"$MPI_ROOT/mpich5/lib" -lmpi <<'C'
#include <mpi.h>
#include <string.h>
int main(void)
{
    MPI_Win window;
    char *bytes;
    MPI_Init(0, 0);
    MPI_Win_allocate_shared(50 << 20, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &bytes, &window);
    memset(bytes, 1, 50 << 20);
    return MPI_Finalize();
}
C
    run mpilite -host n1 sh -c 'kill -BUS $$'
    expect_message 'killed by SIGBUS$'
    AS=root on n1 mount -n -o remount,size=64m /dev/shm
    run mpilite --timeout 30 -host n1:2 ./window
    expect_status 135
    expect_match "$ERR" '^mpilite: rank . on n1 was killed by SIGBUS; /dev/shm was probably full: it holds 64.0M'
}

test_rank_that_raises_and_waits_in_finalize() { # limit=90
    use_mpi ompi4
    start mpilite -host n1,n2 /usr/bin/python3 -c 'from mpi4py import MPI
import time
assert MPI.COMM_WORLD.rank == 0
time.sleep(600)'
    wait_for 60 has_lines 1 '^mpilite: rank 1 on n2 has waited 30 s in MPI_Finalize or another barrier for rank 0 on n1 ' "$JOB_ERR"
    kill -TERM "$PID"
    finish
}
