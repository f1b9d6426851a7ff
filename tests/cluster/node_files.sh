# shellcheck shell=bash disable=SC2016 # the ranks' shells expand these
# A node's file systems: mounts inside the job's directories, full ones, and dead file servers.

# shellcheck source=tests/lib/ready.sh
source "$SOURCE/tests/lib/ready.sh"

SAVER=(sh -c 'trap "echo saved; exit" TERM; echo "ready $PWD"; sleep 600 & wait')

# For a bash rank: makes a shared memory file, and tells its name as MPICH does.
ANNOUNCE='ask() { echo "$1" >&$PMI_FD; read -r answer <&$PMI_FD; }
    ask "cmd=init pmi_version=1 pmi_subversion=1"; ask cmd=get_my_kvsname
    touch /dev/shm/mpich_shar_tmpAbc123
    ask "cmd=put kvsname=${answer##*=} key=segment value=/dev/shm/mpich_shar_tmpAbc123"'

as_root() {
    AS=root on n1 "$@"
}

# serve DIRECTORY: on n1, it shows the directory `real` through a file server. That is SERVER, for kill -STOP.
serve() {
    mkdir -p real
    chmod 1777 real
    [[ -d $1 ]] || mkdir "$1"
    as_root bindfs -o allow_other,attr_timeout=0,entry_timeout=0 real "$1"
    SERVER=$(pids '^n1 .* bindfs ')
    trap 'kill -CONT "$SERVER" 2>/dev/null || true' EXIT
}

hang() {
    kill -STOP "$SERVER"
    wait_for 5 is_in_state "$SERVER" T
}

# end_server DIRECTORY: first checks that no process of the job has waited for this.
end_server() {
    wait_for 2 count_is 0 '^[^ ]+ [0-9]+ . ([^ ]*mpilite|sleep)( |$)'
    kill -CONT "$SERVER"
    as_root umount "$1"
    wait_for 5 count_is 0
}

# login_sets NAME=VALUE on n1. That node then uses an installed mpilite, and needs no directory for a copy.
login_sets() {
    use_own_binary
    chown -R tester bin
    lab sshd n1 -o "SetEnv=$1"
}

is_blocked() {
    procs '^n1 .* [DS] .*--agent' | while read -r _ pid _; do cat "/proc/$pid/wchan"; done 2>/dev/null |
        grep -qE 'request_wait_answer|fuse'
}

test_mounts_in_the_staged_directory_are_spared() { # nodes=1 each=end,clean
    local work level='warning: '
    touch input
    on n1 sh -c 'mkdir /tmp/data; echo precious >/tmp/data/file'
    start_job 1 -host n1 --stage input --no-fetch sh -c 'mkdir data; touch other; echo "ready $PWD"; exec sleep 600'
    work=$(cut -d ' ' -f 2 "$JOB_OUT")
    as_root sh -c 'mount --bind /tmp/data "$0/data" && mount --bind /tmp/data/file "$0/input"' "$work"
    if [[ $1 == end ]]; then kill -TERM "$PID"; else kill_roles n1 '.*'; fi
    finish
    # For --clean it is an error, since removing is all that was asked.
    [[ $1 == end ]] || { run mpilite --clean -host n1 && level=; }
    expect_match "$ERR" "n1: ${level}cannot remove $work/(data|input): it is a mount point"
    expect_message
    expect_equal "$(on n1 cat /tmp/data/file)" precious
    expect_equal "$(on n1 ls "$work" | xargs)" 'data input'
    as_root sh -c 'umount "$0/data" "$0/input" && rm -r /tmp/data "${0%/*}"' "$work"
}

test_full_shared_memory_keeps_no_file_of_the_job() { # nodes=1
    as_root sh -c 'mount -o remount,size=64k /dev/shm; head -c 1M /dev/zero >/dev/shm/fill 2>/dev/null || true'
    run mpilite -host n1 bash -c "$ANNOUNCE; exit 3"
    expect_status 3
    as_root rm /dev/shm/fill
    expect_clean
}

# MPICH dies before it can announce its file. Those of others differ by their age, or by being open.
test_file_that_found_no_room_is_removed() { # nodes=1
    use_mpi mpich4
    as_root sh -c 'mount -o remount,size=64k /dev/shm; head -c 1M /dev/zero >/dev/shm/fill 2>/dev/null || true'
    on n1 truncate -s 4k /dev/shm/mpich_shar_tmpOld
    start_job 2 -host n1:2 sh -c 'echo ready; until [ -e go ]; do sleep 0.02; done; exec "$0"' "$MPI/hello"
    local job=$PID
    NODE=n1 start sh -c 'exec 3>"$0"; truncate -s 4k "$0"; touch go; exec sleep 600' /dev/shm/mpich_shar_tmpOpen
    finish "$job"
    expect_status 135
    expect_equal "$(on n1 ls /dev/shm | xargs)" 'fill mpich_shar_tmpOld mpich_shar_tmpOpen'
    pids '^n1 .* sleep 600' | xargs kill
    finish
    as_root sh -c 'rm /dev/shm/*'
}

test_ranks_get_pipes_when_terminals_run_out() { # nodes=1
    as_root sh -c 'mount -t devpts -o newinstance,max=2,ptmxmode=666 devpts /dev/pts && mount --bind /dev/pts/ptmx /dev/ptmx'
    start_job 4 --pty -host n1:4 sh -c 'if [ -t 1 ]; then echo ready terminal; else echo ready pipe; fi; exec sleep 600'
    kill -TERM "$PID"
    finish
    expect_stdout_unordered 'ready '{terminal,terminal,pipe,pipe}
}

test_last_lines_arrive_from_behind_a_wrapper() { # nodes=1 each=ompi4,ompi5,mpich4,mpich5,mvapich,intel
    use_mpi "$1"
    run mpilite --timeout 30 -host n1 env "$MPI/basic" crash
    expect_status 137
    expect_stdout 'last words'
}

test_start_that_hangs_is_ended() { # nodes=1 each=program,directory,library,scratch,stage
    local directory=$PWD/nfs words end
    [[ $1 != scratch ]] || directory=/dev/shm
    serve "$directory"
    cp /bin/true real/app
    case $1 in
    program) words=("$directory/app") ;;
    directory) words=(-wdir "$directory" true) ;;
    library) words=("LD_LIBRARY_PATH=$directory" bash -c true) ;;
    scratch) words=(true) ;;
    stage) words=(--stage real/app true) ;;
    esac
    [[ $1 != stage ]] || login_sets "TMPDIR=$directory"
    hang
    for end in TERM --start-timeout=2; do
        if [[ $end == TERM ]]; then
            start mpilite -host n1 "${words[@]}"
            wait_for 20 is_blocked
            kill -TERM "$PID"
            finish
            expect_status 143
            expect_within 7
        else
            run mpilite "$end" -host n1 "${words[@]}"
            expect_status 125
        fi
        expect_match "$ERR" "n1: .*$directory.* file system that hangs"
    done
    end_server "$directory"
}

test_directory_that_hangs_in_mid_job() { # nodes=1 each=scratch,stage,agent
    local directory=$PWD/nfs
    [[ $1 == stage ]] || directory=/dev/shm
    serve "$directory"
    [[ $1 != stage ]] || login_sets "TMPDIR=$directory"
    touch input
    start_job 1 -host n1 --stage input --no-fetch "${SAVER[@]}"
    hang
    if [[ $1 == agent ]]; then kill_roles n1 agent; else kill -TERM "$PID"; fi
    finish
    expect_within 8
    if [[ $1 == agent ]]; then
        expect_status 125
    else
        expect_status 143
        expect_match "$OUT" saved
        expect_message "n1: warning: cannot remove $directory/mpilite-.*does not answer"
    fi
    end_server "$directory"
    expect_clean
}

test_signals_pass_while_the_scratch_directory_hangs() { # nodes=1
    serve /dev/shm
    start_job 1 --node-timeout 2 -host n1 sh -c 'trap "echo heard" USR1; echo ready; while :; do sleep 0.05; done'
    hang
    # Several heartbeats pass.
    holds_for 2 not is_blocked
    kill -USR1 "$PID"
    wait_for 10 has_lines 1 heard "$JOB_OUT"
    kill -TERM "$PID"
    finish
    expect_status 143
    end_server /dev/shm
}

test_directory_for_pmix_that_hangs() { # nodes=1
    serve /dev/shm
    start_job 1 -host n1 sh -c 'echo ready; until [ -e go ]; do sleep 0.02; done; exec "$0" 1' "$STAGE/tools/pmix_events"
    hang
    touch go
    wait_for 20 is_blocked
    kill -TERM "$PID"
    finish
    expect_status 143
    expect_within 8
    expect_match "$ERR" 'n1: /dev/shm/mpilite-.*/1 does not answer'
    end_server /dev/shm
}

# A rank has announced its shared memory file, on which the server is then mounted.
test_listed_file_that_hangs_keeps_no_other() { # nodes=1
    local file=/dev/shm/mpich_shar_tmpAbc123
    serve nfs
    touch real/file
    start_job 1 -host n1 bash -c "$ANNOUNCE"'; echo ready; exec sleep 600'
    as_root mount --bind nfs/file "$file"
    hang
    kill -TERM "$PID"
    finish
    expect_within 8
    expect_message "n1: warning: cannot remove $file: .* does not answer"
    expect_equal "$(on n1 ls -f /dev/shm | grep -v '^\.')" "${file##*/}"
    kill -CONT "$SERVER"
    as_root sh -c 'umount "$0" && rm "$0"' "$file"
    end_server nfs
}

test_staged_file_that_hangs_half_written() { # nodes=1
    serve nfs
    login_sets "TMPDIR=$PWD/nfs"
    head -c 300M /dev/zero >input
    start mpilite -host n1 --stage input true
    wait_for 20 eval '[[ $(find real -name input -size +0) ]]'
    hang
    wait_for 20 is_blocked
    kill -TERM "$PID"
    finish
    expect_status 143
    expect_within 9
    expect_match "$ERR" "n1: .*$PWD/nfs/.*/input does not answer"
    # The kernel keeps a killed process until the server has answered for its open file.
    kill -CONT "$SERVER"
    end_server nfs
}

test_ranks_get_their_signal_while_a_spawn_hangs() { # nodes=1
    serve nfs
    hang
    start mpilite -host n1 -np 1 bash -c 'trap "echo saved; exit" TERM
        printf "cmd=init pmi_version=1 pmi_subversion=1\n" >&$PMI_FD; read -r _ <&$PMI_FD
        printf "%s\n" mcmd=spawn nprocs=1 "execname=$PWD/nfs/app" totspawns=1 spawnssofar=1 endcmd >&$PMI_FD
        sleep 600 & wait'
    wait_for 20 is_blocked
    run mpilite --kill all
    expect_within 7
    finish
    expect_stdout saved
    expect_match "$ERR" "n1.*$PWD/nfs/app does not answer"
    end_server nfs
}

test_unused_directory_that_hangs_delays_nothing() { # nodes=1
    serve nfs
    login_sets "TMPDIR=$PWD/nfs"
    hang
    run mpilite --timeout 20 -host n1 true
    expect_success
    end_server nfs
}

test_queries_name_a_path_that_hangs() { # nodes=1
    serve nfs
    start_job 1 -host n1 "${SAVER[@]}"
    kill_roles n1 '.*'
    finish
    login_sets "TMPDIR=$PWD/nfs"
    hang
    run mpilite --start-timeout 3 --clean -host n1
    expect_status 125
    expect_message "n1: cannot clean $PWD/nfs: .* hangs"
    expect_match "$OUT" 'removed +/dev/shm/mpilite-'

    start mpilite --clean -host n1
    wait_for 20 is_blocked
    holds_for 0.3 is_blocked
    kill -TERM "$PID"
    finish
    expect_within 4
    expect_message "n1: warning: $PWD/nfs does not answer"

    run mpilite --start-timeout 3 --check -host n1 "$PWD/nfs/app"
    expect_match <(cat "$OUT" "$ERR") "$PWD/nfs/app does not answer"
    end_server nfs
}

test_stacks_do_without_a_gdb_that_hangs() { # nodes=1
    serve nfs
    mkdir real/bin
    login_sets "PATH=/usr/bin:/bin:$PWD/nfs/bin"
    as_root mount --bind /dev/null "$(realpath /usr/bin/gdb)"
    start_job 6 -host n1:6 "${SAVER[@]}"
    hang
    run mpilite --stacks all
    expect_success
    expect_within 6
    kill -TERM "$PID"
    finish
    expect_message "n1: warning: --stacks does without gdb: $PWD/nfs/bin/gdb"
    end_server nfs
}

test_a_home_that_hangs_is_named_as_no_place_for_results() { # nodes=1
    touch input
    serve "$PWD/home"
    hang
    NODE=n1 run env HOME="$PWD/home" mpilite -x HOME=/ --stage input --fetch out sh -c 'pwd >where'
    expect_status 0
    expect_match out/where '^/tmp/mpilite-'
    expect_message "$PWD/home does not answer, so results on this node may not outlast a reboot"
    end_server "$PWD/home"
}

test_signals_pass_when_a_file_is_announced_after_the_server_has_died() { # nodes=1
    serve /dev/shm
    start mpilite -host n1 bash -c 'trap "echo saved; exit" USR1; echo up; until [ -e go ]; do sleep 0.05; done
        '"${ANNOUNCE/touch/:}"'; echo told; while :; do sleep 0.05; done 2>/dev/null'
    wait_for 20 has_lines 1 up "$JOB_OUT"
    hang
    touch go
    wait_for 10 has_lines 1 told "$JOB_OUT"
    kill -USR1 "$PID"
    wait_for 10 has_lines 1 saved "$JOB_OUT"
    kill -CONT "$SERVER"
    finish
    end_server /dev/shm
}
