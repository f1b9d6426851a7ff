# shellcheck shell=bash disable=SC2016 # quoted code is for the ranks
# --stage: copying files to the nodes.

LISTING='find . -mindepth 1 -printf "%p %y %m %l\n" -type f -exec cksum {} + | sort'

test_files_directories_modes_and_links_arrive() {
    mkdir -p from/data/{empty,locked,'a b'}
    head -c 300000 /dev/urandom >from/data/big
    touch from/data/{nothing,.hidden,locked/inside} $'from/data/new\nline\xff'
    echo text >from/input
    chmod 751 from/data/big
    chmod 400 from/input
    chmod 555 from/data/locked
    ln -s big from/data/link
    ln -s /no/such/file from/data/dangling
    (cd from && sh -c "$LISTING") >expected
    run mpilite -host localhost,n1,n2:2 --stage from/data/ --stage "$PWD/from/input" \
        -outfile-pattern got.%r sh -c "$LISTING"
    expect_success
    for rank in 0 1 2 3; do diff -a expected "got.$rank"; done
    expect_clean
}

test_path_given_twice_arrives_once() {
    mkdir data
    touch data/file input
    run mpilite -host n1 --stage input --stage . --stage data --stage ./data/ find . -type f
    expect_success
    expect_stdout_unordered ./data/file ./input
}

test_directory_is_private_and_one_for_each_node() {
    echo original >input
    run mpilite --quiet -host localhost,n1:2 --stage input sh -c 'echo changed >input; stat -c "%a $PWD" .'
    expect_success
    expect_equal "$(sort -u "$OUT" | grep -c '^700 /tmp/')" 2
    expect_file input original
    expect_clean
}

test_program_runs_from_its_copy() {
    mkdir bin
    printf '#!/bin/sh\nrealpath "$0"\n' >bin/app
    chmod +x bin/app
    ln -s bin/app link
    touch input bin/ap
    local words
    for words in '--stage bin/ap bin/app' '--stage bin/app bin/app' '--stage bin/app app' "--stage bin $PWD/bin/app" '--stage input bin/app' \
        '--stage . ./link' '--stage link ./link' '--stage bin -wdir bin ./app'; do
        # shellcheck disable=SC2086 # it holds several words
        run mpilite -host n1 $words
        expect_success
        expect_match "$OUT" '^/tmp/.*/(app|link)$'
    done
}

test_program_that_is_a_link_keeps_its_name() {
    printf '#!/bin/sh\nbasename "$0"\n' >tool
    chmod +x tool
    ln -s tool alias
    run mpilite -host n1 --stage . ./alias
    expect_success
    expect_stdout alias
}

test_mpi_job_through_a_deep_tree() {
    use_mpi mpich4
    head -c 1000000 /dev/urandom >input
    run mpilite --fanout 1 -host 'n[1-4]' --stage "$MPI/basic" --stage input \
        sh -c 'cmp input "$0" && exec ./basic allreduce' "$PWD/input"
    expect_success
    expect_allreduce 1 1 1 1
    expect_match "$LOGINS" '^n4 n3 '
    expect_clean
}

test_deep_and_wide_directories() {
    local deep
    deep=tree/$(printf 'd/%.0s' {1..400})
    mkdir -p "$deep"
    (cd "$deep" && touch file{1..1000})
    run mpilite -host n1 --stage tree sh -c 'find tree -type f | wc -l'
    expect_success
    expect_stdout 1000
    expect_clean
}

test_nodes_that_only_the_head_can_reach() {
    echo text >input
    on_login ALL '[ "$STANDIN_FROM" = head ] || { echo Permission denied >&2; exit 255; }'
    run mpilite --fanout 1 -host n1,n2,n3 --stage input cat input
    expect_success
    expect_stdout text text text
}

test_node_that_joins_for_a_spawn() {
    use_mpi ompi4
    run mpilite --mca btl_tcp_if_include lo -host n1,n2 -np 1 --stage "$MPI/dynamic" ./dynamic spawn 1 n2
    expect_success
    expect_match "$OUT" '^child 0 of 1 .* in /tmp/.*-2-stage/work' '^merged 2 '
    expect_clean
}

test_restart_without_a_fetch_gets_fresh_copies() {
    echo original >input
    run mpilite -host n1 --stage input --on-failure restart --no-fetch \
        sh -c 'cat input; echo changed >input; [ "$MPILITE_RESTART" = 1 ]'
    expect_status 0
    expect_stdout original original
    expect_clean
}

test_memory_is_bounded() {
    head -c 100M /dev/zero >input
    start mpilite --fanout 1 -host n1,n2 --stage input sh -c 'wc -c <input; exec sleep 600'
    wait_for 50 has_lines 2 '^104857600$' "$JOB_OUT"
    local pid count=0
    for pid in $(pids mpilite); do
        $SANITIZED || (($(peak_kib "$pid") < 8192)) || fail "process $pid has used $(peak_kib "$pid") KiB"
        count=$((count + 1))
    done
    ((count >= 4))
    kill -TERM "$PID"
    finish
    expect_clean
}

# A remote shell that holds the transfer up after its first 2 MiB, until the file `go` exists.
stalling_shell() {
    # Otherwise mpilite itself would be among those bytes.
    on_login ALL "PATH='${MPILITE%/*}':\$PATH"
    cat >stalling <<TEXT
#!/bin/bash
exec "$MPILITE_RSH" "\$@" < <(
    stdbuf -o0 head -c 2M
    touch "$PWD/stalled"
    until [[ -e "$PWD/go" ]]; do sleep 0.02; done
    exec cat
)
TEXT
    chmod +x stalling
    MPILITE_RSH=$PWD/stalling
    head -c 10M /dev/zero >input
}

test_progress_shows_on_a_terminal() {
    stalling_shell
    pty_start mpilite -host n1 --stage input wc -c input
    pty_expect 'staging: 2/10 MiB' 20
    touch go
    pty_expect '10485760 input'
    pty_finish
    expect_status 0
}

test_signal_during_the_transfer() { # kills each=INT,KILL
    stalling_shell
    start mpilite -host localhost,n1 --stage input echo ran
    wait_for 20 test -e stalled
    kill "-$1" "$PID"
    touch go
    finish
    expect_status $((128 + $(kill -l "$1")))
    expect_stdout
    wait_for 10 is_clean
}

test_copies_go_after_sigkill() { # kills each=launcher,agent,keeper
    mkdir -p data/locked
    touch data/locked/file
    chmod 500 data/locked
    start mpilite -host localhost,n1 --stage data --no-fetch sh -c 'mkdir -m 0 made; echo "$MPILITE_HOST $PPID"; exec sleep 600'
    wait_for 20 has_lines 2 . "$JOB_OUT"
    expect_equal "$(find /tmp -name made -prune | wc -l)" 2
    local victim=$PID
    [[ $1 == launcher ]] || victim=$(sed -n 's/^n1 //p' "$JOB_OUT")
    [[ $1 != agent ]] || victim=$(ps -o ppid= -p "$victim" | xargs)
    kill -KILL "$victim"
    finish
    expect_status 125 137
    wait_for 10 is_clean
}

test_what_cannot_be_copied_stops_the_launch() {
    mkdir -p a b piped closed
    touch a/input b/input closed/secret
    mkfifo piped/fifo
    chmod 0 closed/secret
    local words message
    while IFS='|' read -r words message; do
        # shellcheck disable=SC2086 # it holds several words
        run mpilite -host n1 $words true </dev/null
        expect_status 2
        expect_message "$message"
    done <<'TEXT'
--stage nothing|nothing.*No such file
--stage piped|piped/fifo: it is not a file
--stage closed|closed/secret: Permission denied
--stage a/input --stage b/input|both arrive as 'input'
TEXT
    expect_file "$LOGINS"
}

test_file_that_vanishes_is_named() {
    touch input
    on_login n1 "rm '$PWD/input'"
    run mpilite -host n1 --stage input echo ran
    expect_status 125
    expect_stdout
    expect_message 'cannot read .*/input: No such file'
    expect_clean
}

test_link_that_leads_out_arrives_as_its_target() {
    mkdir -p case/sub outside/tables
    echo potential >outside/potential
    echo table >outside/tables/one
    echo own >case/own
    ln -s ../outside/potential case/potential
    ln -s ../../outside/tables case/sub/tables
    ln -s ../potential outside/tables/two
    ln -s "$PWD/case/own" case/sub/absolute
    ln -s ../.. case/sub/above
    ln -s /dev/null case/null
    cd case || return
    run mpilite --stage . --fetch . -host n1 sh -c 'cat potential sub/tables/* sub/absolute; readlink sub/absolute sub/above null'
    expect_success
    expect_stdout potential table potential own ../own ../.. /dev/null
    run mpilite --stage . --fetch . -host n1 sh -c 'echo changed >potential; echo new >sub/tables/three'
    expect_status 0
    expect_file ../outside/potential potential
    expect_equal "$(grep -rlx 'changed\|new' .. | wc -l)" 2
}

test_links_that_are_not_followed_whole() {
    mkdir case scratch pipes
    mkfifo pipes/fifo
    ln -s "$PWD/scratch" ../pipes case
    run mpilite --ship --stage case -host n1 sh -c 'echo x >case/scratch/out'
    expect_status 0
    expect_file scratch/out x
    expect_message 'warning: --stage leaves out .*/pipes/fifo'
}
