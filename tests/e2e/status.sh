# shellcheck shell=bash disable=SC2016 # the ranks' shells expand these
# Exit statuses, and the one line that explains each.

# expect_end STATUS MESSAGE
expect_end() {
    expect_status "$1"
    expect_stderr "mpilite: $2"
    expect_clean
}

test_first_failure_decides() {
    local code
    for code in 1 7 255; do
        run mpilite -host n1,localhost,n2 -n 2 sleep 60 : -n 1 sh -c "exit $code"
        expect_end "$code" "rank 2 on n2 exited with status $code"
    done
}

test_ranks_that_are_ended_do_not_count() {
    mkfifo ready
    run mpilite -host n1,n2 -n 1 sh -c 'trap "exit 9" TERM; sleep 60 >ready & wait' : -n 1 sh -c ': <ready; exit 4'
    expect_end 4 'rank 1 on n2 exited with status 4'
}

test_success_of_one_rank_ends_no_other() {
    run mpilite -host n1,n2 -n 1 true : -n 1 sh -c 'sleep 0.5; echo late'
    expect_success
    expect_stdout late
}

test_rank_killed_by_a_signal() {
    local signal
    ulimit -c 0
    for signal in SEGV KILL PIPE INT; do
        run mpilite -host n1,n2 -n 1 sleep 60 : -n 1 sh -c "kill -$signal \$\$"
        expect_end $((128 + $(kill -l "$signal"))) "rank 1 on n2 was killed by SIG$signal"
    done
}

test_launcher_ended_by_a_signal() { # kills each=INT,TERM,HUP
    start mpilite -host localhost,n1,n2 sh -c "trap 'echo $1; exit 0' $1; echo up; sleep 60 & wait"
    wait_for 10 has_lines 3 up "$JOB_OUT"
    kill "-$1" "$PID"
    finish
    expect_clean
    expect_status $((128 + $(kill -l "$1")))
    expect_stdout up up up "$1" "$1" "$1"
    expect_stderr
}

test_abort_codes() {
    local pair
    use_mpi mpich4
    for pair in 42:42 0:1 256:1 -1:255; do
        run mpilite -host n1,n2 "$MPI/basic" abort "${pair%:*}"
        expect_status "${pair#*:}"
        expect_match "$ERR" '^giving up$'
        expect_equal "$(grep ^mpilite: "$ERR")" "mpilite: rank 1 on n2 called MPI_Abort with code ${pair%:*}"
    done
}

test_success_that_leaves_mpi_unfinished() {
    use_mpi mpich4
    run mpilite -host n1,n2 "$MPI/basic" nofinalize
    expect_status 1
    expect_match "$ERR" '^mpilite: rank 1 on n2 exited without calling MPI_Finalize$'
    run mpilite -host n1,n2 -n 1 "$MPI/basic" allreduce : -n 1 true
    expect_status 1
    expect_message 'rank 1 on n2 exited while other ranks wait'
}

test_mistake_starts_nothing() {
    printf 'n1\nn2:-2\n' >hosts
    run mpilite -hostfile hosts touch started
    expect_end 2 "hosts:2: bad slot count '-2'"
    expect_file "$LOGINS"
    not test -e started
}

test_launchers_own_failures() {
    run mpilite --timeout 0.5 -host localhost sleep 60
    expect_status 124
    expect_message 0.5 timeout
    login_fails n2 'no way in'
    run mpilite -host n1,n2 sleep 60
    expect_status 125
    expect_message n2 'no way in'
}

test_program_that_cannot_run() {
    local host hint=''
    mkdir directory
    echo text >plain
    printf '\177ELF\0\0\0\0' | install -m 755 /dev/stdin unknown
    echo '#!/no/such/interpreter' | install -m 755 /dev/stdin script
    for host in localhost n1; do
        run mpilite -host $host -np 20 absent
        expect_end 127 "rank 0 on $host: cannot run absent: No such file or directory$hint"
        run mpilite -host $host ./script
        expect_end 127 \
            "rank 0 on $host: cannot run ./script: No such file or directory (its interpreter or loader is missing)$hint"
        run mpilite -host $host ./plain
        expect_end 126 "rank 0 on $host: cannot run ./plain: Permission denied"
        run mpilite -host $host ./directory
        expect_end 126 "rank 0 on $host: cannot run ./directory: Is a directory"
        run mpilite -host $host ./unknown
        expect_end 126 "rank 0 on $host: cannot run ./unknown: Exec format error"
        hint='; if that node lacks a file that this host has, try --share or --ship'
    done
    run mpilite $'new\nline\e[2J'
    expect_end 127 'rank 0 on localhost: cannot run new\x0aline\x1b[2J: No such file or directory'
}

test_program_missing_everywhere_is_one_line() {
    run mpilite -host n1,n2,n3,n4 -np 8 ./absent
    expect_status 127
    expect_message 'cannot run ./absent'
}

test_print_all_exitcodes() {
    run mpilite -print-all-exitcodes -host n1,n2 true
    expect_end 0 'exit statuses by rank: 0 0'
    run mpilite -print-all-exitcodes --on-failure continue -host n1,n2 -np 3 sh -c 'exit $((MPILITE_RANK % 2 * 5))'
    expect_status 5
    expect_stderr 'mpilite: rank 1 on n2 exited with status 5' 'mpilite: exit statuses by rank: 0 5 0'
}
