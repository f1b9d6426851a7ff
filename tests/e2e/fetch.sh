# shellcheck shell=bash disable=SC2016 # quoted code is for the ranks
# --fetch: bringing back what the ranks wrote in the staged directory.
# shellcheck source=tests/lib/results.sh
source "$SOURCE/tests/lib/results.sh"

LISTING='find . -mindepth 1 -printf "%p %y %m %l\n" -type f -exec cksum {} + | sort'

test_files_directories_modes_and_links_come_back() { # disk
    cat >app <<TEXT
#!/bin/bash
rm app
mkdir -p empty 'a b/inner' deep/\$(printf 'd/%.0s' {1..200})
head -c 3000001 /dev/urandom >'a b/big'
touch nothing .hidden \$'new\nline\xff' \$(printf 'x%.0s' {1..255}) 'a b'/inner/{1..2000}
echo "\$MPILITE_HOST" >host
chmod 751 'a b/big' empty
chmod 400 host
ln -s 'a b/big' link
ln -s /no/such/file dangling
$LISTING
TEXT
    chmod +x app
    run mpilite --fanout 1 -host localhost,n1,n2 --stage app --fetch 'out/100%%/%h' -outfile-pattern made.%h ./app
    expect_success
    local host
    for host in localhost n1 n2; do
        has_lines 4000 . "made.$host"
        (cd "out/100%/$host" && sh -c "$LISTING") | diff -a "made.$host" -
    done
    expect_clean
}

test_only_what_has_changed_comes_back() { # disk
    mkdir -p data/{untouched,moved}
    local name
    for name in same rewritten disguised removed untouched/file moved/file; do echo before >"data/$name"; done
    ln -s same data/link
    run mpilite -host n1 --stage data --fetch out sh -c 'echo change >data/rewritten; cd data; cat same link
        touch -r disguised time; echo change >disguised; touch -r time disguised; rm time removed; mv moved here'
    expect_success
    expect_tree out data data/disguised data/here data/here/file data/rewritten
    expect_file out/data/disguised change
}

test_hosts_merge_and_differing_files_are_all_kept() { # disk
    mkdir out
    echo old | tee out/same out/mine >input
    run mpilite -host localhost,n1,n2 --stage input --fetch out sh -c 'mkdir sub; echo new >same
        touch sub/$MPILITE_HOST; [ $MPILITE_HOST = n2 ] && echo odd >sub/log || echo two >sub/log'
    expect_status 0
    expect_stderr 'mpilite: set aside 1 older file in the way of results, as out/same.~1~' \
        'mpilite: --fetch: hosts wrote different bytes to out/sub/log; each is kept as NAME.HOST'
    expect_tree out mine same same.~1~ sub sub/{localhost,log.localhost,log.n1,log.n2,n1,n2}
    cat out/{mine,same} out/sub/log.{localhost,n1,n2} >all
    expect_file all old new two two odd
    expect_clean
}

test_staged_file_that_hosts_change_differently_stays_as_it_was() { # disk
    mkdir state
    echo start | tee state/split >state/common
    run mpilite --on-failure restart -host n1,n2 --stage state --fetch . sh -c '
        echo $MPILITE_HOST >>state/split; echo more >>state/common; touch "$0/$MPILITE_RESTART.$MPILITE_RANK"
        until [ -e "$0/$MPILITE_RESTART.$((1 - MPILITE_RANK))" ]; do sleep 0.02; done; [ $MPILITE_RESTART = 1 ]' "$PWD"
    expect_status 0
    expect_tree state common split split.n1 split.n2
    expect_file state/split start
    expect_file state/split.n2 start n2 n2
    expect_file state/common start more more
}

test_directory_outside_the_staged_one_is_warned_of() {
    touch input
    run mpilite -host n1 --stage input --fetch out -wdir "$PWD" true
    expect_status 0
    expect_message "only the staged directory, and not what is written in -wdir $PWD"
}

# Ranks write their attempt under their host's name, and rank 0 a file of 10 MiB.
WRITE='echo $MPILITE_RESTART >$MPILITE_HOST; [ $MPILITE_RANK != 0 ] || head -c 10M /dev/zero >big; echo "ready $PWD"'

# expect_kept HOST [REGEX]: a message names the directory, which holds that host's result. Removes it.
expect_kept() {
    local work
    work=$(sed -n "s|^mpilite: $1: .* results stay in \(/[^:]*\): .*${2-}.*|\1|p" "$ERR")
    [[ $work ]] || fail "no message names the results of $1"
    expect_file "$work/$1" 0
    rm -r "${work%/work}"
}

test_results_come_back_however_the_job_ends() { # disk each=failure,timeout,INT,TERM,kill
    local status=143 timeout=0 last='while sleep 0.05; do [ ! -e "$0/fail" ] || exit 3; done'
    [[ $1 != timeout ]] || timeout=2
    touch input
    start mpilite --name sim --timeout "$timeout" -host localhost,n1 --stage input --fetch out \
        sh -c "trap 'echo >saved.\$MPILITE_HOST; exit' INT TERM; $WRITE; $last" "$PWD"
    wait_for 20 has_lines 2 ^ready "$JOB_OUT"
    case $1 in
    failure) touch fail && status=3 ;;
    timeout) status=124 ;;
    kill) mpilite --kill sim && test -e out/big ;;
    *) kill "-$1" "$PID" && status=$((128 + $(kill -l "$1"))) ;;
    esac
    finish
    expect_status "$status"
    if [[ $1 == failure ]]; then rm -f out/saved.*; else rm out/saved.{localhost,n1}; fi
    expect_tree out big localhost n1
    expect_clean
}

test_second_interrupt_skips_the_grace_but_not_the_fetch() {
    touch input
    start mpilite --grace 600 -host localhost,n1 --stage input --fetch out \
        sh -c "trap 'echo signalled' INT; $WRITE; while :; do sleep 0.1; done"
    wait_for 20 has_lines 2 ^ready "$JOB_OUT"
    kill -INT "$PID"
    wait_for 20 has_lines 2 ^signalled "$JOB_OUT"
    holds_for 0.1 expect_tree out
    kill -INT "$PID"
    finish
    expect_status 130
    expect_tree out big localhost n1
    expect_clean
}

test_each_attempt_is_fetched() { # disk
    touch input
    run mpilite --on-failure restart -host n1 --stage input --fetch out \
        sh -c 'echo $MPILITE_RESTART | tee last >attempt.$MPILITE_RESTART; [ $MPILITE_RESTART = 1 ]'
    expect_status 0
    expect_tree out attempt.0 attempt.1 last
    expect_file out/last 1
    expect_clean
}

test_node_that_joins_for_a_spawn_is_fetched() {
    use_mpi ompi4
    printf '#!/bin/bash\necho >$MPILITE_HOST\nexec -a ./app ./dynamic "$@"\n' >app
    chmod +x app
    run mpilite --mca btl_tcp_if_include lo -host n1,n2 -np 1 --stage "$MPI/dynamic" --fetch out/%h ./app spawn 1 n2
    expect_success
    expect_tree out n1 n1/n1 n2 n2/n2
    expect_clean
}

test_closed_files_come_back_and_fifos_are_named() { # disk
    touch input
    run mpilite -host n1 --stage input --fetch out sh -c 'mkdir d; echo text >d/file; mkfifo d/fifo
        echo >setuid; chmod 4755 setuid; chmod 0 d/file d'
    expect_status 0
    expect_message "n1: warning: --fetch leaves out FIFOs.*'d/fifo'"
    expect_equal "$(stat -c %a out/{d,d/file,setuid} | xargs)" '700 400 755'
    expect_file out/d/file text
    expect_clean
}

# Reading a page first and then writing it moves none of the file's times on tmpfs.
test_change_through_mmap_is_seen() { # disk
    echo before | tee input >other
    run mpilite -host n1 --stage input --stage other --fetch out poke input
    expect_success
    expect_tree out input
    expect_file out/input cefore
}

# A disk's times are coarse, so a file that is changed at once may keep the time at which it was staged.
test_change_at_once_is_seen() { # disk
    local round
    for round in {1..20}; do
        echo before >input
        run mpilite -host localhost --stage input --fetch "out/$round" poke input
        expect_file "out/$round/input" cefore
    done
}

test_directory_that_cannot_be_written_is_refused_at_once() {
    touch input
    mkdir -m 555 closed
    mkdir -p each/n2 && chmod 555 each/n2
    local folder message
    while IFS='|' read -r folder message; do
        run mpilite -host n1,n2 --stage input --fetch "$folder" true </dev/null
        expect_status 2
        expect_message "--fetch: cannot write in $message"
    done <<'TEXT'
input|input: Not a directory
closed|closed: Permission denied
closed/a/b|closed/a/b: Permission denied
each/%h|each/n2: Permission denied
TEXT
    expect_file "$LOGINS"
    run mpilite --dry-run -host n1 --stage input --fetch out true
    expect_success
    [[ ! -e out ]]
}

test_closed_directory_shows_before_any_file_is_moved() {
    touch input
    mkdir -p out/sub
    chmod 555 out/sub
    run mpilite --on-failure restart -host n1,n2 --stage input --fetch out \
        sh -c "$WRITE"'; [ $MPILITE_HOST = n2 ] || { mkdir sub; touch sub/file; }'
    expect_status 125
    expect_kept n1 'cannot write out/sub/file: Permission denied'
    expect_kept n2 'cannot write out/sub/file'
    expect_tree out sub
    expect_clean
}

# start_stalled_fetch [OPTION...]: n1 has sent a part of its large file.
start_stalled_fetch() {
    stalling_shell
    start mpilite --name sim "$@" -host n1 --stage input --fetch out sh -c "$WRITE; ${THEN-}"
    wait_for 20 has_lines 1 ^ready "$JOB_OUT"
    [[ ! ${THEN-} ]] || kill -INT "$PID"
    wait_for 20 test -e stalled
    wait_for 20 has_partial_file
    [[ ! -e out/big ]]
}

test_progress_shows_on_a_terminal() {
    stalling_shell
    pty_start mpilite -host n1 --stage input --fetch out sh -c "$WRITE"
    pty_expect 'fetching: 2/10 MiB' 20
    touch go
    pty_finish
    expect_status 0
}

# After a signal, a node has otherwise 5 s to remove its files.
test_slow_fetch_outlasts_the_deadlines_of_the_end() {
    THEN='exec sleep 600' start_stalled_fetch --grace 0.1
    kill -HUP "$PID"
    holds_for 7.5 sh -c 'mpilite --jobs | grep -q " sim "'
    touch go
    finish
    expect_status 130
    expect_stderr
    expect_tree out big n1
    expect_clean
}

test_further_signal_abandons_the_fetch() { # each=INT,TERM,kill
    if [[ $1 == INT ]]; then THEN='exec sleep 600' start_stalled_fetch; else start_stalled_fetch; fi
    # Two signals within 50 ms count as one, which `timeout` has sent twice.
    holds_for 0.1 has_partial_file
    if [[ $1 == kill ]]; then mpilite --kill sim; else kill "-$1" "$PID"; fi
    finish
    expect_status 125
    expect_within 5
    expect_kept n1 interrupted
    expect_tree out
    expect_clean
}

# Ctrl-C also ends the reader of a pipe, which mpilite may learn only later.
test_broken_pipe_does_not_abandon_the_fetch() {
    stalling_shell
    mkfifo output
    start sh -c 'exec "$@" >output' - mpilite --grace 60 -host n1,localhost --stage input --fetch out sh -c '
        [ $MPILITE_HOST = localhost ] || { '"$WRITE"'; exec sleep 600; }
        trap "" INT; echo ready; until [ -e "$0/print" ]; do sleep 0.02; done; echo late' "$PWD"
    head -n 2 output
    kill -INT "$PID"
    wait_for 20 has_partial_file
    holds_for 0.1 has_partial_file
    touch print
    holds_for 0.5 has_partial_file
    touch go
    finish
    expect_status 130
    expect_tree out big n1
}

test_fault_during_the_fetch_leaves_the_results() { # kills each=KILL-helper,STOP-helper,KILL-keeper,HOLD-keeper,KILL-agent
    local host=n1
    [[ $1 != *helper ]] || host='head'
    start_stalled_fetch --start-timeout 3 --node-timeout 3
    if [[ $1 == HOLD-* ]]; then hold "$(role_on n1 keeper)"; else kill "-${1%-*}" "$(role_on "$host" "${1#*-}")"; fi
    touch go
    finish
    expect_status 125
    expect_kept n1 "$(sed 's/STOP-helper/still writing/; s/HOLD-keeper/silent/; s/.*agent/lost/; s/KILL-//' <<<"$1")"
    [[ ! -e out/big ]]
    [[ $1 == KILL-helper || $1 == STOP-helper ]] || not has_partial_file
    expect_clean
}

test_stopped_keeper_is_woken_for_the_fetch() {
    start_stalled_fetch
    kill -STOP "$(role_on n1 keeper)"
    touch go
    finish
    expect_success
    expect_tree out big n1
    expect_clean
}

test_results_stay_after_sigkill_and_clean_names_them() { # disk kills each=launcher,head_agent,agent,keeper
    touch input
    start mpilite -host localhost,n1,n2 --stage input --fetch out sh -c '[ $MPILITE_HOST != n2 ] || exec sleep 600
        mkdir ../root; touch ../root/shipped; '"$WRITE; exec sleep 600"
    wait_for 20 has_lines 2 ^ready "$JOB_OUT"
    wait_for 20 count_is 3 '[0-9] . sleep 600'
    local works work count=2
    case $1 in
    launcher) kill -KILL "$PID" ;;
    head_agent) kill -KILL "$(role_on head agent)" ;;
    *) kill -KILL "$(role_on n1 "$1")" && count=1 ;;
    esac
    finish
    expect_status 125 137
    ((count == 2)) || expect_match "$ERR" 'n1: any results stay in /tmp/.*-1-stage/work'
    wait_for 10 count_is 0
    works=(/tmp/mpilite-*-stage/work)
    expect_equal "${#works[@]}" "$count"
    for work in "${works[@]}"; do
        expect_equal "$(cd "${work%/*}" && echo *)" 'host litter results root work'
        expect_equal "$(readlink "${work%/*}/results")" version-1
    done
    run mpilite --clean --json
    expect_success
    for work in "${works[@]}"; do
        expect_match "$OUT" "\"kind\": ?\"results\".*\"action\": ?\"kept\".*\"$work\""
        mv "$work" "$(mktemp -d saved.XXXX)"
    done
    expect_file saved.*/work/n1 0
    run mpilite --clean
    expect_success
    expect_clean
}

# The helper that writes is stopped for a while, so the nodes could send far more than it takes.
test_memory_is_bounded() {
    touch input
    start mpilite --fanout 1 -host localhost,n1,n2 --stage input --fetch out/%h sh -c 'exec head -c 300M /dev/zero >big'
    wait_for 20 has_partial_file
    local pid count=0
    kill -STOP "$(role_on head helper)"
    holds_for 1 has_partial_file
    for pid in $(pids mpilite); do
        $SANITIZED || (($(peak_kib "$pid") < 20480)) || fail "process $pid has used $(peak_kib "$pid") KiB"
        count=$((count + 1))
    done
    ((count >= 8))
    kill -TERM "$PID"
    finish
    expect_status 125
    rm -r /tmp/mpilite-*-stage
    expect_clean
}
