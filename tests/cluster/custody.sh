# shellcheck shell=bash disable=SC2016 # the ranks expand their own variables
# Custody and control where they need real nodes, real ssh, other users or root.

# shellcheck source=tests/lib/ready.sh
source "$SOURCE/tests/lib/ready.sh"

test_sigkill_on_a_node() { # each=agent,keeper,both
    start_job 4 --grace 0.2 -host n1,n2 -np 2 sh -c 'sleep 600 & echo ready; wait' : -np 2 unruly daemon
    kill_roles n2 "${1/both/.*}"
    finish
    expect_status 125
    expect_message n2
    if [[ $1 == both ]]; then
        wait_for 5 count_is 1
        run mpilite --clean -host n1,n2 --json
        expect_success
        expect_json "$OUT" '.[] | "\(.host) \(.action)"' 'n2 killed' 'n2 removed'
    fi
    expect_equal "$(procs 'unruly|sleep')" ''
    wait_for 2 is_clean
}

has_segment() {
    [[ $(stray_files) =~ /dev/shm/(mpich_|Intel_MPI_) ]]
}

# MPICH 5 keeps its file all along. The others keep theirs only until the last rank has come to MPI_Init.
test_shared_memory_of_killed_ranks() { # limit=120 nodes=1 each=mpich5,mvapich,intel
    local victim peer=(sleep 60)
    use_mpi "$1"
    [[ $1 != mpich5 ]] || peer=("$MPI/iterate" 1000 50)
    for victim in ranks agent keeper both; do
        start mpilite --timeout 60 -host n1 "$MPI/iterate" 1000 50 : -host n1 "${peer[@]}"
        wait_for 40 has_segment
        # The file comes a moment before its name is told.
        wait_for 10 on n1 sh -c 'grep -qE "mpich_|Intel_MPI_" /dev/shm/mpilite-*/litter'
        # At its fifth allreduce MPICH 5 makes a file that it never announces: see the limits in docs/control.md.
        [[ $1 != mpich5 ]] || wait_for 40 has_lines 8 '^step' "$JOB_OUT"
        if [[ $victim == ranks ]]; then
            pids ' . [^ ]*/iterate ' | xargs kill -KILL 2>/dev/null || true
        else
            kill_roles n1 "${victim/both/.*}"
        fi
        finish
        expect_status 137 125
        [[ $victim != both ]] || mpilite --clean -host n1
        expect_equal "$(stray_files)" ''
    done
}

test_mpi_job_on_two_nodes_outlasts_every_timeout() {
    use_mpi mpich5
    start mpilite --node-timeout 2 --start-timeout 8 --grace 1 -host n1,n2 "$MPI/iterate" 20 50
    wait_for 30 has_lines 1 '^step' "$JOB_OUT"
    kill -TSTP "$PID"
    wait_for 5 all_stopped ' . [^ ]*/iterate '
    sleep 9
    count_is 2 ' T [^ ]*/iterate '
    kill -CONT "$PID"
    finish
    expect_success
    expect_match "$OUT" '^answer 630$'
}

test_connection_master_is_spared() { # nodes=1 each=direct,proxy
    local victim kept shell="ssh -o ControlMaster=auto -o ControlPath=~/master -o ControlPersist=60"
    local masters='ssh: .*mux|^head .* socat '
    if [[ $1 == proxy ]]; then
        printf '#!/bin/sh\nexec socat - TCP:n1:22\n' | install -m 755 /dev/stdin proxy
        shell+=" -o ProxyCommand=$PWD/proxy"
    fi
    for victim in front agent keeper both; do
        start_job 2 --grace 0.2 -launcher-exec "$shell" -host localhost,n1 unruly daemon
        kept=$(pids "$masters")
        if [[ $victim == front ]]; then kill -KILL "$PID"; else kill_roles head "${victim/both/.*}"; fi
        finish
        expect_within 4
        wait_for 5 count_is 0 'unruly|--agent'
        run mpilite --clean
        expect_equal "$(pids "$masters")" "$kept"
        on head ssh -o ControlPath=~/master -O exit n1
        wait_for 5 is_clean
    done
}

test_only_the_owner_and_root_control_a_job() { # nodes=1
    local id record
    start_job 1 --name sim -host n1 unruly plain
    id=$(mpilite --jobs --json | jq -r .job) record=/tmp/mpilite-$TEST_UID
    AS=other run mpilite --jobs
    expect_stdout
    AS=other run mpilite --kill "$id"
    expect_status 1
    AS=other run mpilite --kill all
    AS=other run mpilite --clean -host localhost
    expect_stdout

    # Even with a way to the socket, he is not heard.
    AS=root on head sh -c 'chmod 777 "$1/$2" && install -d -m 700 -o other "$3" && ln "$1/$2" "$3"' - \
        "$record" "$id" "/tmp/mpilite-$(on head id -u other)"
    AS=other run mpilite --kill "$id"
    expect_status 1
    expect_message 'hung up'
    AS=root on head rm -r "/tmp/mpilite-$(on head id -u other)"
    count_is 1 ' S unruly '

    AS=root run mpilite --kill all
    AS=root run mpilite --suspend sim
    expect_success
    all_stopped ' . unruly '
    AS=root run mpilite --kill "$(inner_pid "$PID")"
    expect_success
    expect_clean
}

test_directory_of_another_owner_is_passed_over() { # nodes=1
    AS=root on head install -d -m 777 -o other "/tmp/mpilite-$TEST_UID"
    start_job 1 unruly plain
    expect_equal "$(on head find /tmp /dev/shm -type s -printf %h)" "/dev/shm/mpilite-$TEST_UID"
    run mpilite --kill all
    expect_clean
}

# confined SETUP WORDS...: starts mpilite as the ordinary user, in mounts of its own that SETUP has changed.
confined() {
    AS=root start unshare --mount sh -ec "$1"'; exec setpriv --reuid tester --regid tester --clear-groups "$@"' \
        - env HOME="$HOME" mpilite "${@:2}"
}

test_no_writable_directory() { # nodes=1
    confined 'for place in /tmp /dev/shm /var/tmp; do mount --rbind $place $place; mount -o remount,bind,ro $place; done' \
        -v -host localhost,n1 pmi1_client
    finish
    expect_status 0
    expect_stdout 'pmi1 size 2 ok'
    expect_match "$ERR" 'no directory for job records' 'no directory for temporary files'
}

test_no_proc() { # nodes=1
    confined 'mount -t tmpfs none /proc' -v --grace 0.2 -np 2 sh -c 'trap "" TERM; sleep 600 & echo ready; wait'
    wait_for 10 has_lines 2 ready "$JOB_OUT"
    kill -TSTP "$PID"
    wait_for 5 count_is 4 ' T (sh|sleep) '
    kill -CONT "$PID"
    wait_for 5 none_stopped
    run mpilite --ps all --json
    expect_json "$OUT" 'map(.rank)' '[0,1]'
    kill -TERM "$PID"
    finish
    expect_status 143
    expect_match "$ERR" 'without /proc'
    wait_for 1 is_clean

    confined 'mount -t tmpfs none /proc' -np 2 sh -c 'sleep 600 & exit 0'
    finish
    expect_success
    wait_for 1 is_clean
}

test_as_pid_1() { # nodes=1
    local front
    AS=root start unshare --pid --fork --mount-proc setpriv --reuid tester --regid tester --clear-groups \
        env HOME="$HOME" mpilite -host localhost,n1 sh -c 'trap "echo saved; exit" TERM; echo ready; sleep 600 & wait'
    wait_for 10 has_lines 2 ready "$JOB_OUT"
    front=$(pgrep -P "$PID")
    expect_equal "$(inner_pid "$front")" 1
    kill -TSTP "$front"
    wait_for 5 count_is 2 ' T sleep '
    kill -TERM "$front"
    finish
    expect_status 143
    expect_stdout ready ready saved saved
    expect_clean
}

# As after sudo, a process of the job becomes another user's.
test_survivor_is_named() { # nodes=1
    local survivor
    install -m 4750 -o "$(on head id -u other)" -g "$TEST_UID" "$(command -v setpriv)" become
    start_job 1 --grace 0 -host n1 sh -c './become --reuid other unruly plain & wait'
    rm become
    survivor=$(pids ' . unruly ')
    run mpilite --kill all
    expect_status 1
    expect_message 'outlived SIGKILL'
    finish
    expect_status 125
    expect_match "$ERR" "n1: process $(inner_pid "$survivor") \(unruly\) outlived SIGKILL and is sleeping"
    kill -KILL "$survivor"
}

# strace sends each process a STOP as it leaves its session, as a STOP to mpilite's group may.
test_child_that_is_stopped_as_it_leaves_the_session() { # nodes=1
    start strace -f -o trace -e trace=setsid -e inject=setsid:signal=STOP:when=1 mpilite sleep 600
    wait_for 10 has_lines 1 'stopped by SIGSTOP' trace
    kill -KILL "$(pgrep -P "$(pids '^head .* strace ')")"
    wait_for 20 count_is 0 mpilite
    expect_clean
}
