# shellcheck shell=bash
# Spawned ranks are members of the job like any other, and a spawn that fails is only an error to its caller.
# shellcheck source=tests/lib/faults.sh
source "$SOURCE/tests/lib/faults.sh"

test_spawned_ranks_are_full_members() { # kills
    use_mpi ompi4
    local ranks=" [A-Za-z] $MPI/dynamic"
    start mpilite -prepend-pattern '[%g.%r] ' -host n1,n2 -np 1 "$MPI/dynamic" linger 2 n2
    wait_for 30 has_lines 3 'child|merged' "$JOB_OUT"
    expect_match "$JOB_OUT" '^\[0\.0\] merged 3 sum 6' '^\[1\.0\] child 0 of 2' '^\[1\.1\] child 1 of 2'
    count_is 2 "^n2 .*$ranks"

    run mpilite --json --ps "$PID"
    expect_equal "$(jq -r '"\(.world).\(.rank)@\(.host)"' "$OUT" | xargs)" '0.0@n1 1.0@n2 1.1@n2'
    kill -USR2 "$PID"
    wait_for 10 has_lines 3 'got USR2' "$JOB_OUT"
    kill -TSTP "$PID"
    wait_for 10 all_stopped "$ranks"
    kill -CONT "$PID"
    wait_for 10 none_stopped "$ranks"
    kill -KILL "$PID"
    finish
    wait_for 10 is_clean
}

test_spawned_rank_decides_the_status() { # kills
    use_mpi ompi4
    run mpilite -host n1,n2 -np 1 "$MPI/dynamic" child-exits 1 n2
    expect_status 5
    expect_match "$ERR" '^mpilite: rank 0 of spawned world 1 on n2 exited with status 5'
    expect_clean
}

test_failed_spawn_returns_an_error() { # each=directory,unknown_host,unreachable_host,program_on_one_host
    use_mpi ompi4
    local arguments reason
    case $1 in
    directory) arguments=(true n2 /no/such/directory) reason='n2.*/no/such/directory' ;;
    unknown_host) arguments=(true n9) reason=n9 ;;
    unreachable_host)
        login_fails n3 'ssh: connect to host n3 port 22: No route to host'
        arguments=(true n3) reason=n3
        ;;
    program_on_one_host)
        # The child that does start must be ended again.
        mkdir only_n2
        printf '#!/bin/sh\nexec sleep 600\n' | install /dev/stdin only_n2/sleeper
        on_login n2 "export PATH=$PWD/only_n2:\$PATH"
        arguments=(sleeper 'n2,n3') reason='n3: .*sleeper'
        ;;
    esac
    run mpilite -genvexcl PATH -host n1,n2,n3 -np 1 "$MPI/dynamic" refused "${arguments[@]}"
    expect_status 0
    expect_match "$OUT" '^spawn failed$' '^merged 2 sum 3$'
    expect_match "$ERR" "^mpilite: MPI_Comm_spawn failed: .*$reason"
    expect_clean
}

# spawn PROGRAM HOST, as a rank: prints the answer to a PMI-1 request.
# shellcheck disable=SC2016 # the rank expands it
SPAWN='spawn() {
    printf "%s\n" mcmd=spawn nprocs=1 "execname=$1" totspawns=1 spawnssofar=1 info_num=1 info_key_0=host \
        "info_val_0=$2" endcmd >&"$PMI_FD"
    head -n 1 <&"$PMI_FD"
}'

# These children are no MPI programs, and that is all that mpilite has to say.
expect_only_plain_children() {
    expect_status 0
    expect_equal "$(sed -E 's/^mpilite: .*: spawned [^ ]+ //' "$ERR" | sort -u)" \
        'exited without calling MPI_Init, so its parent may wait for ever'
}

test_job_waits_for_spawned_ranks() {
    printf '#!/bin/sh\nuntil [ -e go ]; do sleep 0.05; done; echo child\n' | install /dev/stdin child
    start mpilite -host n1,n2 -np 1 bash -c "$SPAWN; spawn ./child n2"
    wait_for 10 has_lines 1 'spawn_result rc=0' "$JOB_OUT"
    wait_for 10 count_is 0 '^n1 .* bash -c'
    touch go
    finish
    expect_status 0
    expect_message '^mpilite: n2: warning: spawned ./child exited without calling MPI_Init'
    expect_stdout 'cmd=spawn_result rc=0' child
}

test_spawns_at_once_and_from_spawned_ranks() {
    cat >child <<SCRIPT
#!/bin/bash
$SPAWN
echo "world \$MPILITE_WORLD on \$MPILITE_HOST"
[[ \$MPILITE_HOST == n5 ]] || spawn ./child n5
SCRIPT
    chmod +x child
    run mpilite --fanout 1 -host n1,n2,n3,n4,n5 -np 3 bash -c "$SPAWN; spawn ./child n4"
    expect_only_plain_children
    expect_equal "$(grep -c 'rc=0' "$OUT") $(grep -c 'on n4' "$OUT") $(grep -c 'on n5' "$OUT")" '6 3 3'
    expect_equal "$(awk '/^world/ { print $2 }' "$OUT" | sort | xargs)" '1 2 3 4 5 6'
    expect_equal "$(cut -d ' ' -f 1 "$LOGINS" | sort | xargs)" 'n1 n2 n3 n4 n5'
}

test_spawn_onto_a_host_that_hangs() {
    login_hangs n2
    run mpilite --start-timeout 3 -host n1,n2 -np 1 bash -c "$SPAWN; spawn true n2; spawn true n2; spawn true n1"
    expect_status 0
    expect_stdout 'cmd=spawn_result rc=1 msg=failed'{,} 'cmd=spawn_result rc=0'
}

# Nothing names a host here, so the one that is lost must not be chosen again.
test_spawn_passes_over_a_lost_host() {
    login_fails n2 'ssh: connect to host n2 port 22: No route to host'
    run mpilite -host n1,n2,n3 -np 1 bash -c "$SPAWN; spawn true n2; spawn true ''"
    expect_status 0
    expect_stdout 'cmd=spawn_result rc=1 msg=failed' 'cmd=spawn_result rc=0'
    expect_match "$LOGINS" '^n3 '
}

test_spawn_passes_over_a_host_behind_a_lost_one() { # kills
    start mpilite --on-failure continue --fanout 1 -host n1,n2,n3,n4 -np 3 bash -c \
        "$SPAWN; echo up; until [ -e go ]; do sleep 0.05; done; spawn true ''"
    wait_for 10 has_lines 3 '^up' "$JOB_OUT"
    kill -KILL "$(role_on n2 agent)"
    wait_for 10 has_lines 1 'way to n3' "$JOB_ERR"
    wait_for 10 none_on 'n2|n3'
    touch go
    finish
    expect_status 125
    expect_stdout up up up 'cmd=spawn_result rc=0'
    expect_match "$LOGINS" '^n4 '
}

test_no_spawn_onto_a_host_with_half_of_the_staged_files() {
    touch input
    on_login n2 "rm '$PWD/input'"
    run mpilite -host n1,n2 -np 1 --stage input bash -c "$SPAWN; spawn true n2; spawn true n2; spawn true n1"
    expect_status 0
    expect_stdout 'cmd=spawn_result rc=1 msg=failed'{,} 'cmd=spawn_result rc=0'
    expect_match "$ERR" 'cannot read .*/input' 'n2 lacks some of the files'
    expect_clean
}

# Programs name the host by MPI_Get_processor_name, whatever the user called it.
test_spawn_onto_this_host_by_any_of_its_names() {
    local name
    for name in localhost "$(hostname)"; do
        run mpilite -np 1 bash -c "$SPAWN; spawn true $name"
        expect_only_plain_children
        expect_stdout 'cmd=spawn_result rc=0'
    done
    expect_file "$LOGINS"
}

test_job_ends_while_a_spawn_waits_for_its_host() { # kills
    login_hangs n2
    start mpilite -host n1,n2 -np 1 bash -c "$SPAWN; spawn true n2"
    wait_for 10 has_lines 1 '^n2 ' "$LOGINS"
    kill -TERM "$PID"
    finish
    expect_status 143
    wait_for 5 is_clean
}

test_spawn_beyond_the_slots_fails_if_that_is_forbidden() {
    run mpilite --nooversubscribe -host n1 bash -c "$SPAWN; spawn true ''"
    expect_status 0
    expect_stdout 'cmd=spawn_result rc=1 msg=failed'
    expect_message 'MPI_Comm_spawn failed: .*slot'
}

# The request is small, but each of its programs inherits the parent's variables.
# shellcheck disable=SC2016 # the rank expands it
test_spawn_that_outgrows_a_frame_is_refused() {
    run mpilite --timeout 10 -genv BIG "$(printf '%0100000d' 0)" -host n1 bash -c "$SPAWN"'
        for i in {1..200}; do
            printf "%s\n" mcmd=spawn nprocs=1 execname=true totspawns=200 "spawnssofar=$i" endcmd
        done >&"$PMI_FD"
        head -n 1 <&"$PMI_FD"
        spawn true n1'
    expect_status 0
    expect_stdout 'cmd=spawn_result rc=1 msg=failed' 'cmd=spawn_result rc=0'
    expect_stderr "mpilite: MPI_Comm_spawn failed: the programs' arguments and variables come to more than 14 MiB" \
        'mpilite: n1: warning: spawned true exited without calling MPI_Init, so its parent may wait for ever'
}
