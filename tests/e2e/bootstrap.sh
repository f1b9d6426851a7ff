# shellcheck shell=bash disable=SC2016 # quoted code is for the nodes
# The launcher finds mpilite on a node, or sends itself.

# All nodes share this machine's files, so the launcher is a copy that the first login takes away.
lone_launcher() {
    cp "$MPILITE" launcher
    on_login ALL "rm -f '$PWD/launcher'"
}

# put_on_path HOST NAME CODE: a script that only this host's logins find.
put_on_path() {
    mkdir -p "bin.$1"
    printf '#!/bin/sh\n%s\n' "$3" >"bin.$1/$2"
    chmod +x "bin.$1/$2"
    on_login "$1" "PATH='$PWD/bin.$1':\$PATH"
}

expect_sent_to() {
    expect_equal "$(sed -n 's/.*sending mpilite for .* to //p' "$ERR" | sort | xargs)" "$*"
}

test_own_path_needs_no_copy() {
    cp "$MPILITE" launcher
    run ./launcher -v -host n1,n2 pmi1_client
    expect_status 0
    expect_match "$ERR" 'n1: the agent is up'
    expect_sent_to
}

test_only_nodes_without_this_version_get_a_copy() {
    lone_launcher
    on_login n1 "PATH='${MPILITE%/*}':\$PATH"
    put_on_path n2 mpilite '[ "$2" = identity ] || touch "$HOME/misused"; echo mpilite 0.0.1 protocol 0'
    put_on_path n3 mpilite 'cat; echo usage: something else >&2; exit 1'
    run ./launcher -v -host n1,n2,n3,n4 pmi1_client
    expect_status 0
    expect_stdout 'pmi1 size 4 ok'
    expect_sent_to n2 n3 n4
    not test -e "$HOME/misused"
    expect_clean
}

test_another_file_at_the_launchers_path_is_left_alone() {
    cp "$MPILITE" launcher
    printf '#!/bin/sh\necho mpilite 0.0.1 protocol 0\n' | tee old >other
    chmod +x other
    on_login n1 "mv '$PWD/other' '$PWD/launcher'"
    run ./launcher -host n1 pmi1_client
    expect_success
    expect_stdout 'pmi1 size 1 ok'
    cmp old launcher
}

test_path_with_shell_syntax() {
    local directory=$'it\'s a $(touch run) \\ ! \n'
    mkdir "$directory"
    cp "$MPILITE" "$directory"
    run "./$directory/mpilite" -v -host n1 echo here
    expect_status 0
    expect_stdout here
    expect_sent_to
    not test -e "$HOME/run"
}

test_inner_nodes_pass_their_copy_on() {
    lone_launcher
    run ./launcher -v --fanout 2 -host 'n[1-7]' pmi1_client
    expect_status 0
    expect_stdout 'pmi1 size 7 ok'
    expect_sent_to n{1..7}
    expect_equal "$(awk '$2 == "head"' "$LOGINS" | wc -l) of $(wc -l <"$LOGINS")" '2 of 7'
    expect_clean
}

test_copy_is_gone_once_it_runs() { # kills
    lone_launcher
    start ./launcher -host n1 sleep 600
    wait_for 20 count_is 1 '^n1 .* sleep 600$'
    expect_equal "$(find /tmp -name '*-binary')" ''
    kill -KILL "$PID"
    finish
    wait_for 10 is_clean
}

test_cut_transfer_is_never_run() {
    lone_launcher
    put_on_path n1 head '[ $# = 2 ] && set -- -c 100000; exec /usr/bin/head "$@"'
    run ./launcher -host n1 echo ran
    expect_status 125
    expect_stdout
    expect_message n1 'the copy of mpilite was cut short'
    expect_clean
}

test_shell_without_descriptors_leaves_nothing() { # each=8,12
    lone_launcher
    on_login n1 "ulimit -n $1"
    run ./launcher -host n1 echo ran
    expect_status 125
    expect_message 'n1: cannot start the agent'
    expect_clean
}

test_launcher_killed_during_the_transfer() { # kills
    lone_launcher
    put_on_path n1 head '[ $# = 2 ] || exec /usr/bin/head "$@"
        /usr/bin/head -c 1000; touch "$HOME/halfway"; exec cat >/dev/null'
    start ./launcher -host n1 echo ran
    wait_for 20 test -e "$HOME/halfway"
    expect_equal "$(stat -c %a /tmp/*-binary)" 700
    kill -KILL "$PID"
    finish
    wait_for 10 is_clean
    expect_stdout
}

test_two_launches_at_once() {
    cp "$MPILITE" first
    cp "$MPILITE" second
    # Neither transfer ends before the other has begun.
    on_login n1 "until [ \$(wc -l <'$LOGINS') = 2 ]; do sleep 0.02; done; rm -f '$PWD/first' '$PWD/second'"
    put_on_path n1 head '[ $# = 2 ] && touch "$HOME/began.$$" &&
        until [ $(ls "$HOME" | grep -c began) = 2 ]; do sleep 0.02; done; exec /usr/bin/head "$@"'
    start ./first -host n1 echo one
    local first=$PID
    run ./second -host n1 echo two
    expect_success
    expect_stdout two
    finish "$first"
    expect_success
    expect_stdout one
    expect_clean
}

test_other_cpu_without_a_binary_names_both_types() {
    lone_launcher
    put_on_path n1 uname 'echo riscv64'
    run ./launcher -host n1 true
    expect_status 125
    expect_message n1 "it is riscv64 and this mpilite is $(uname -m)" "$PWD/mpilite.riscv64"
    expect_clean
}

test_binary_that_does_not_run_there() {
    lone_launcher
    put_on_path n1 uname 'echo riscv64'
    printf '\177ELF\0\0\0' >mpilite.riscv64
    run ./launcher -host n1 true
    expect_status 125
    expect_message n1 'does not run on this riscv64 host'
    expect_clean
}

# The first 64 bytes are held as a possible mark, and the next 2048 then fill the buffer to its last byte.
test_a_mark_in_a_full_buffer() {
    printf '\n\1mpilite:shell\n%2032s' '' >banner
    on_login n1 "printf '\\1%63s' ''; sleep 0.5; cat '$PWD/banner'"
    run mpilite -host n1 echo here
    expect_success
    expect_stdout here
}

# The login reads to end of file, so its script begins only once it has been dismissed.
test_a_script_that_begins_as_the_job_ends_is_waited_for() { # kills
    printf '%s\n' '#!/bin/sh' "touch '$PWD/entered'" \
        "exec sh -c \"\$(sed 's|fits() {|sleep 1.5; touch $PWD/probed; &|')\"" >slow
    chmod +x slow
    on_login n1 "SHELL=$PWD/slow"
    start mpilite -host n1 sleep 600
    wait_for 20 test -e entered
    kill -TERM "$PID"
    finish
    expect_status 143
    test -e probed
    expect_clean
}
