# shellcheck shell=bash disable=SC2016 # the ranks and jq expand their own variables
# The control commands and --events. Their JSON is a promise: keys may be added, never changed or removed.

# shellcheck source=tests/lib/ready.sh
source "$SOURCE/tests/lib/ready.sh"

RECORDS=/tmp/mpilite-$EUID
SHAPES='map(map_values(type)) | unique[] | to_entries | map("\(.key):\(.value)") | join(" ")'

id_of() {
    mpilite --jobs --json | jq -r "select(.pid == $1) | .job"
}

test_jobs() { # kills
    local first second
    run mpilite --jobs
    expect_success
    expect_stdout
    start_job 3 --name solver "${HOSTS[@]}" unruly plain
    first=$PID
    start_job 2 -np 2 sh -c 'echo ready; echo $MPILITE_JOB >id; exec sleep 60'
    second=$PID
    wait_for 5 test -s id
    run mpilite --suspend solver
    run mpilite --jobs
    expect_success
    expect_match "$OUT" '^JOB +NAME +STATE +AGE +RANKS +NODES +PID +COMMAND$' \
        "^[a-f][0-9a-f]{9} +solver +suspended +0:00:[0-9]{2} +3 +3 +$first +unruly plain\$" \
        "^$(<id) +- +running +0:00:[0-9]{2} +2 +1 +$second +sh -c echo ready"
    run mpilite --jobs --json
    expect_json "$OUT" "sort_by(.pid) | .[:1] | $SHAPES" \
        'job:string name:string state:string age_seconds:number ranks:number nodes:number pid:number command:string directory:string staged_directory:null'
    expect_json "$OUT" 'sort_by(.pid)[] | [.name, .state, .ranks, .nodes, .pid]' \
        "[\"solver\",\"suspended\",3,3,$first]" "[null,\"running\",2,1,$second]"
    run mpilite --kill all
    expect_success
    expect_stdout
    expect_clean
}

test_jobs_shows_starting_and_ending() { # kills
    on_login n1 'until [ -e open ]; do sleep 0.05; done'
    start mpilite --grace 60 -host n1 unruly daemon
    wait_for 10 test -s "$LOGINS"
    run mpilite --jobs --json
    expect_json "$OUT" '.[].state' starting
    touch ~/open
    wait_for 10 has_lines 1 ready "$JOB_OUT"
    run mpilite --signal TERM "$PID"
    expect_success
    run mpilite --jobs --json
    expect_json "$OUT" '.[].state' ending
    run mpilite --signal KILL "$PID"
    expect_success
    finish
    expect_status 143
    expect_within 10
}

test_ps() { # kills
    start_job 3 --grace 0 "${HOSTS[@]}" sh -c 'unruly daemon; true'
    run mpilite --ps "$PID"
    expect_success
    expect_match "$OUT" '^RANK +HOST +PID +STATE +CPU +MEMORY +COMMAND$' \
        '^2 +n2 +[0-9]+ +sleeping +0:00:00 +[0-9.]+M +sh -c unruly daemon; true$'
    expect_equal "$(wc -l <"$OUT")" 10
    run mpilite --ps "$PID" --json
    expect_json "$OUT" "$SHAPES" "job:string world:number rank:number host:string pid:number parent:number \
state:string cpu_seconds:number memory_bytes:number command:string staged_directory:null"
    expect_json "$OUT" 'group_by(.rank)[] | [.[0].rank, .[0].host, length]' \
        '[0,"localhost",3]' '[1,"n1",3]' '[2,"n2",3]'
    expect_json "$OUT" 'map(select(.host == "n1").pid) | sort[]' "$(pids '^n1 .*unruly daemon' | sort -n)"
    run mpilite --kill "$PID"
}

test_text_stays_text() { # kills
    local odd=$'"\\\e[2J\n\xff é'
    start_job 1 --name 'a"\b' --events events unruly plain "$odd"
    run mpilite --jobs --json
    expect_json "$OUT" '.[] | .name, .command' 'a"\b' $'unruly plain "\\\e[2J\n\uFFFD é'
    run mpilite --ps 'a"\b' --json
    expect_json "$OUT" '.[].command' $'unruly plain "\\\e[2J\n\uFFFD é'
    expect_json events '.[0].command' $'unruly plain "\\\e[2J\n\uFFFD é'
    run sh -c 'mpilite --jobs; mpilite --ps all; mpilite --kill all'
    expect_equal "$(grep -cF 'plain "\\x1b[2J\x0a\xff é' "$OUT")" 2
}

test_commands_return_when_it_is_done() { # kills each=table,json
    local id json=()
    [[ $1 == table ]] || json=(--json)
    start_job 5 --name sim --grace 0.5 --fanout 2 -host localhost,n1,n2,n3,n4 unruly daemon
    id=$(id_of "$PID")
    command_succeeds() {
        run mpilite "--$1" "${@:2}" "${json[@]}"
        expect_success
        expect_stdout ${json:+"{\"job\":\"$id\",\"action\":\"$1\",\"ok\":true,\"error\":null}"}
    }
    command_succeeds suspend "$id"
    count_is 10 ' T unruly '
    command_succeeds resume sim
    none_stopped
    command_succeeds signal STOP "$PID"
    count_is 10 ' T unruly '
    command_succeeds signal cont all
    none_stopped
    command_succeeds kill "$id"
    expect_clean
    finish
    expect_status 143
    expect_message 'mpilite --kill'
}

test_signal_command() { # kills
    start_job 3 "${HOSTS[@]}" bash -c 'trap "echo USR1" USR1; trap "echo HUP; exit" HUP
        echo ready; while :; do read -r -t 0.05 -u "$PMI_FD"; done'
    run mpilite --signal SIGUSR1 "$PID"
    expect_success
    wait_for 10 has_lines 3 USR1 "$JOB_OUT"
    run mpilite --signal 1 "$PID"
    expect_success
    finish
    expect_status 129
    expect_stdout ready ready ready USR1 USR1 USR1 HUP HUP HUP
}

test_resume_wakes_a_stopped_launcher() { # kills
    start_job 1 -host n1 unruly plain
    kill -STOP "$PID"
    wait_for 5 all_stopped ' . unruly '
    run mpilite --resume "$PID"
    holds_for 0.4 none_stopped
    run mpilite --kill "$PID"
}

test_kill_waits_for_a_job_whose_launcher_is_dead() { # kills
    start_job 3 --grace 3 "${HOSTS[@]}" unruly daemon
    kill -KILL "$PID"
    finish
    run mpilite --kill "$PID"
    expect_success
    expect_equal "$(procs unruly | grep -v 'mpilite --grace' || true)" ''
}

test_job_must_be_named_well() { # kills
    start_job 1 --name twin unruly plain
    start_job 1 --name twin unruly plain
    start_job 1 unruly plain
    run mpilite --kill twin
    expect_status 1
    expect_message "'twin' names several jobs: [0-9a-f]{10}, [0-9a-f]{10}"
    run mpilite --kill other --json
    expect_status 1
    expect_stdout
    expect_message "no job 'other'"
    run mpilite --kill ''
    expect_status 2
    run mpilite --signal NONE all
    expect_status 2
    expect_message NONE
    count_is 3 ' S unruly '
    run sh -c 'mpilite --jobs >/dev/full'
    expect_status 1
    expect_message 'cannot write stdout'
    run mpilite --ps all
    expect_match "$OUT" '^JOB +RANK '
    run mpilite --kill all --json
    expect_json "$OUT" 'map(.ok)' '[true,true,true]'
    run mpilite --kill all
    expect_success
}

test_frozen_job_is_reported() { # kills
    local id agent by_pid
    start_job 1 --node-timeout 60 unruly plain
    id=$(id_of "$PID") agent=$(roles head agent)
    kill -STOP "$agent"
    start mpilite --ps "$PID"
    by_pid=$PID
    start mpilite --jobs --json
    run mpilite --suspend "$id" --json
    expect_status 1
    expect_message "job $id" 'does not answer'
    expect_json "$OUT" '.[] | [.ok, (.error | type)]' '[false,"string"]'
    finish
    expect_json "$OUT" '.[] | [.job, .state, .pid]' "[\"$id\",\"unresponsive\",null]"
    finish "$by_pid"
    expect_status 1
    expect_match "$ERR" "passing over job $id: it does not answer"
    kill -CONT "$agent"
    run mpilite --kill "$id"
    expect_success
}

test_command_for_all_fails_if_it_fails_for_any_job() {
    mkfifo hosts
    start mpilite -hostfile hosts true
    wait_for 10 sh -c 'mpilite --jobs | grep -q starting'
    start_job 1 unruly plain
    run mpilite --resume all
    expect_status 1
    expect_message 'it has not started yet'
    run mpilite --kill all
    expect_success
}

test_node_lost_during_a_command() { # kills
    start_job 3 --node-timeout 3 --grace 0 --link ssh "${HOSTS[@]}" unruly plain
    kill -STOP "$(roles n2 agent)"
    run mpilite --kill "$PID"
    expect_status 1
    expect_message 'a node was lost'
    wait_for 10 is_clean
}

test_stale_record_clears_itself() { # kills
    start_job 1 unruly plain
    kill -STOP "$PID"
    kill_roles head agent
    kill -KILL "$PID"
    wait_for 5 count_is 0
    expect_equal "$(find "$RECORDS" -type s | wc -l)" 1
    run mpilite --jobs
    expect_success
    expect_stdout
    expect_clean
}

# strace holds up each try to remove it, as a frozen file system would.
test_clean_passes_over_a_stale_record_that_hangs() {
    mkdir -m 700 "$RECORDS"
    python3 -c 'import socket, sys; socket.socket(socket.AF_UNIX).bind(sys.argv[1])' "$RECORDS/abcdef0123"
    run timeout 30 strace -f -qq -o /dev/null -P "$RECORDS/abcdef0123" -e inject='?unlink,unlinkat:delay_enter=3s' \
        env ASAN_OPTIONS="${ASAN_OPTIONS-}:detect_leaks=0" mpilite --clean --start-timeout 1
    expect_status 125
    expect_equal "$(grep -c "cannot clean $RECORDS/abcdef0123" "$ERR")" 1
    rm -f "$RECORDS/abcdef0123"
}

test_unsafe_directory_is_passed_over() { # kills each=mode,link,file
    case $1 in
    mode) mkdir -m 777 "$RECORDS" ;;
    link) mkdir -m 700 elsewhere && ln -s "$PWD/elsewhere" "$RECORDS" ;;
    file) touch "$RECORDS" ;;
    esac
    start_job 1 unruly plain
    expect_equal "$(find -L /tmp /dev/shm -type s -printf '%h %m\n')" "/dev/shm/mpilite-$EUID 700"
    run mpilite --kill "$PID"
    expect_success
    rm -d "$RECORDS"
    expect_clean
}

test_clean() { # kills
    local dead live
    start_job 1 --name live unruly daemon
    live=$PID
    start_job 1 unruly daemon
    dead=$(id_of "$PID")
    local victims
    mapfile -t victims < <(echo "$PID" && pgrep -P "$PID" && pgrep -P "$(pgrep -P "$PID")")
    kill -STOP "${victims[@]}"
    kill -KILL "${victims[@]}"
    wait_for 5 count_is 3 ' . unruly '
    mkdir /tmp/mpilite-notes

    # On a shared file system, it could be a live job's on the host that made it.
    ln -sfn elsewhere "/dev/shm/mpilite-$dead-0-0/host"
    run mpilite --clean
    expect_stdout
    ln -sfn "$HOSTNAME" "/dev/shm/mpilite-$dead-0-0/host"

    run mpilite --clean --dry-run
    expect_success
    expect_match "$OUT" '^HOST +JOB +KIND +PID +ACTION +WHAT$' \
        "^[a-z]+ +$dead +process +[0-9]+ +found +unruly daemon\$" \
        "^[a-z]+ +$dead +file +- +found +/dev/shm/mpilite-$dead-0-0\$"
    count_is 3 ' . unruly '
    run mpilite --clean --json
    expect_success
    expect_json "$OUT" "$SHAPES" 'host:string job:string kind:string pid:null action:string what:string' \
        'host:string job:string kind:string pid:number action:string what:string'
    expect_json "$OUT" '.[] | [.job, .kind, .action] | join(" ")' "$dead process killed" "$dead file removed"
    count_is 2 ' . unruly '
    run mpilite --clean
    expect_stdout

    run mpilite --signal KILL live
    finish "$live"
    rmdir /tmp/mpilite-notes
    expect_clean
}

test_report_pid() {
    start mpilite --report-pid pid cat pid
    finish
    expect_success
    expect_stdout "$PID"
    start mpilite --report-pid - echo rank
    finish
    expect_stdout "$PID" rank
    start mpilite --report-pid + true
    finish
    expect_stderr "$PID"
}

test_unwritable_report_starts_nothing() { # each=report-pid,events
    run mpilite "--$1" missing/file touch ran
    expect_status 2
    expect_message "--$1: cannot write missing/file: No such file"
    not test -e ran
    expect_clean
}

test_events() { # kills
    local common='version:number time:number job:string event:string' id ranks
    local member="$common world:number rank:number host:string pid:number"
    echo old >events
    start_job 2 --name sim --events events -host localhost,n1 unruly plain
    wait_for 5 has_lines 2 '"rank",' events
    id=$(id_of "$PID") ranks=("$(pids '^head .* . unruly ')" "$(pids '^n1 .* . unruly ')")
    mpilite --suspend sim
    mpilite --resume sim
    kill -USR1 "${ranks[1]}"
    finish
    expect_json events 'map(.event) | join(" ")' 'start rank rank suspend resume exit exit end'
    expect_json events 'map([.version, .job]) | unique[]' "[1,\"$id\"]"
    expect_json events 'map(.time) | . == sort and .[0] > now - 60 and .[-1] <= now' true
    expect_json events ".[0, 1, 3, 5, 7] | [.] | $SHAPES" \
        "$common name:string pid:number attempt:number ranks:number nodes:number command:string" \
        "$member" "$common" "$member status:number signal:string failed:boolean cpu_seconds:number peak_memory_bytes:number" \
        "$common status:number"
    expect_json events '.[0] | [.name, .pid, .attempt, .ranks, .nodes, .command]' \
        "[\"sim\",$PID,0,2,2,\"unruly plain\"]"
    expect_json events '.[1:3] | sort_by(.rank)[] | [.world, .rank, .host, .pid]' \
        "[0,0,\"localhost\",${ranks[0]}]" "[0,1,\"n1\",${ranks[1]}]"
    expect_json events '.[5:][] | [.rank, .status, .signal, .failed]' \
        '[1,138,"USR1",true]' '[0,143,"TERM",false]' '[null,138,null,null]'
}

test_events_of_failures() { # kills
    local brief='.[] | del(.version, .time, .job, .pid, .command, .name, .world)'
    run mpilite --events events -host n1 ./missing
    expect_json events '.[1:][] | [.event, .pid, .status, .signal, .failed]' \
        '["exit",null,127,null,true]' '["end",null,127,null,null]'
    run mpilite --events events bash -c 'echo "cmd=abort exitcode=300" >&$PMI_FD; exec sleep 60'
    expect_json events "map(select(.event == \"abort\")) | $brief" \
        '{"event":"abort","rank":0,"host":"localhost","code":300}'
    run mpilite --events events --on-failure restart --restarts 1 sh -c 'exit $((5 - 5 * MPILITE_RESTART))'
    expect_json events '.[] | [.event, .attempt, .status] | join(" ")' \
        'start 0 ' 'rank  ' 'exit  5' 'restart 1 5' 'start 1 ' 'rank  ' 'exit  0' 'end  0'
    start_job 4 --events events -np 4 -host n1,n2 unruly plain
    kill_roles n2 agent
    finish
    expect_json events "map(select(.event == \"lost\") | .reason |= type) | $brief" \
        '{"event":"lost","host":"n2","ranks":[1,3],"reason":"string"}'
}

# Whoever reads them learns that the nodes are free, even of a launcher that was killed.
test_end_is_the_last_event() { # kills each=front,agent
    start_job 3 --events events --grace 0.5 "${HOSTS[@]}" unruly daemon
    if [[ $1 == front ]]; then kill -KILL "$PID"; else kill_roles head agent; fi
    wait_for 10 has_lines 1 '"end"' events
    count_is 0 ' . unruly '
    finish
    expect_json events '.[-1] | [.event, .status]' "[\"end\",$STATUS]"
}

test_events_reader_does_not_hold_up_the_job() { # kills each=gone,stalled
    mkfifo events
    if [[ $1 == gone ]]; then start head -c 1 events; else start sh -c 'exec sleep 60 <events'; fi
    run mpilite --events events -np 3 sh -c 'sleep 0.2' "$(printf '%070000d' 0)"
    expect_success
    expect_within 10
    kill "$PID" 2>/dev/null || true
}

test_events_share_a_file_with_stdout() {
    run sh -c '{ echo before; mpilite --events /dev/stdout echo rank; echo after; } >log'
    expect_success
    expect_equal "$(grep -v '^{.*}$' log | xargs)" 'before rank after'
    expect_equal "$(grep -c '^{.*}$' log)" 4
}

test_example_in_the_manual() { # kills
    sed -n '/^```python/,/^```$/{/^```/!p}' "$SOURCE/docs/many-jobs.md" >drive.py
    run python3 drive.py
    expect_success
    expect_match "$OUT" '^rank '{0,2}' is pid [0-9]+ on n1$' '^rank '{1,3}' is pid [0-9]+ on n2$' '^status 143$'
    expect_clean
}

test_ps_shows_an_orphan_of_no_known_rank() { # kills
    start_job 1 sh -c 'env -i setsid -f "$(command -v unruly)" plain; exec sleep 60'
    wait_for 5 count_is 1 ' S sleep 60'
    run mpilite --ps all --json
    expect_json "$OUT" 'map([.world, .rank, .host])[]' '[0,0,"localhost"]' '[null,null,"localhost"]'
    run mpilite --kill all
    expect_clean
}

test_second_job_of_one_name_is_told() {
    start_job 1 --name twin sh -c 'echo ready; exec sleep 600'
    run mpilite --name twin true
    expect_status 0
    expect_message "warning: another job of yours is named 'twin'"
    kill -TERM "$PID"
    finish
    run mpilite --name twin true
    expect_success
}

test_staged_directory_is_told() {
    touch input
    start_job 1 --stage input -host n1 sh -c 'pwd; echo ready; exec sleep 600'
    local directory
    directory=$(head -n 1 "$JOB_OUT")
    run mpilite --jobs --json
    expect_json "$OUT" '.[].staged_directory | split(":")' "[\"n1\",\"$directory\"]"
    run mpilite --ps --json
    expect_json "$OUT" '[.[].staged_directory]' "[\"$directory\"]"
    run mpilite --ps
    expect_message "n1: the staged directory is $directory\$"
    kill -TERM "$PID"
    finish
}

tells_why() {
    mpilite --ps 2>&1 | grep -E 'is (restarting|waiting), and has no processes'
}

test_ps_between_two_attempts() {
    start_job 1 --on-failure restart --node-timeout 1 -host n1 sh -c 'echo ready; exec sleep 600'
    login_fails n1 'No route to host'
    kill_roles n1 agent
    wait_for 20 tells_why
    kill -TERM "$PID"
    finish
}
