# shellcheck shell=bash disable=SC2016 # the ranks' shells expand these
# Jobs on a real terminal, with and without --tty.

modes() {
    stty -F "$TERMINAL" -g
}

is_raw() {
    [[ $(stty -F "$TERMINAL" -a) == *-isig* ]]
}

is_restored() {
    [[ $(modes) == "$MODES" ]]
}

# An interactive sh, which unlike bash does not mend the modes that a job leaves. Sets TERMINAL and MODES.
open_terminal() {
    pty_start env PS1='ready> ' dash -i
    pty_expect 'ready> '
    pty_type 'stty erase ^H; tty >terminal'
    pty_expect 'ready> '
    TERMINAL=$(<terminal) MODES=$(modes)
}

# expect_prompt STATUS: the job is over, and the terminal is as it was. Ends the shell.
expect_prompt() {
    pty_expect 'ready> '
    expect_equal "$(modes)" "$MODES"
    pty_type exit
    pty_finish
    expect_status "$1"
}

test_progress_and_prompts_show_at_once() { # alone
    mkfifo go
    pty_start mpilite -host n1,n2 -n 1 sh -c \
        'cat go; printf "10%%\r"; cat go >&2; printf "name? "; read -r name; echo "hello $name"' : true
    : >go
    pty_expect $'10%\r' 0.2
    : >go
    pty_expect 'name? ' 0.2
    pty_type you
    pty_expect 'hello you'
    pty_finish
    expect_status 0
}

test_stdio_writes_line_by_line() {
    pty_start mpilite -l -host n1,n2 sed s/in/out/
    pty_type 'in'
    pty_expect '[0] out'
    pty_send $'\x04'
    pty_finish
    expect_status 0
    expect_file "$SCREEN" $'in\r' $'[0] out\r'
}

test_prompt_shows_through_tee() {
    pty_start sh -c '"$@" | tee log' sh mpilite -host n1,n2 -n 1 sh -c 'printf "name? "; head -1' : true
    pty_expect 'name? '
    pty_type you
    pty_finish
    expect_file log 'name? you'
}

test_all_output_shows_before_the_verdict() {
    pty_start mpilite -host n1,n2 -n 1 sleep 60 : sh -c 'seq 20000; exit 3'
    pty_finish
    expect_status 3
    expect_file <(tr -d '\r' <"$SCREEN") {1..20000} 'mpilite: rank 1 on n2 exited with status 3'
}

test_streams_of_a_rank_keep_their_order() {
    local script='for i in $(seq 200); do echo out$i; echo err$i >&2; done'
    pty_start mpilite -host n1,n2 true : sh -c "$script"
    pty_finish
    expect_status 0
    tr -d '\r' <"$SCREEN" | cmp - <(sh -c "$script" 2>&1)
}

test_background_job_leaves_the_keys_to_the_shell() {
    open_terminal
    pty_type 'mpilite -host n1 sh -c "echo \$((6 * 7)); sed s/in/out/" &'
    pty_expect 42
    pty_type 'echo $((7 * 7))'
    pty_expect 49
    pty_type fg
    pty_expect 'sed s/in/out/'
    pty_type 'in'
    pty_expect out
    pty_send $'\x04'
    expect_prompt 0
}

test_closed_terminal_ends_the_job() { # kills each=plain,tty
    local options=()
    [[ $1 == plain ]] || options=(--tty)
    pty_start mpilite "${options[@]}" -host n1,localhost sh -c 'while echo up; do sleep 0.05; done'
    pty_expect up
    pty_hangup
    pty_finish
    expect_status 129
    expect_clean
}

test_job_that_ignores_hup_outlives_its_terminal() {
    pty_start env --ignore-signal=HUP mpilite -host n1 sh -c 'echo up; cat; seq 300000; touch finished'
    pty_expect up
    pty_hangup
    pty_finish
    expect_status 0
    test -e finished
}

test_tty_has_size_and_keys() { # each=localhost,n1
    cat >rank <<'TEXT'
trap 'echo "size $(stty size </dev/tty)"' WINCH
trap 'echo interrupted' INT
test -t 0 && test -t 1 && test -t 2 && echo "size $(stty size)"
until [ -e finished ]; do sleep 0.05; done
read -r word
exit "$word"
TEXT
    open_terminal
    pty_type "mpilite --tty -l -host $1 sh rank : sh -c 'test -t 0 || echo \$((6 * 7)) >other'"
    pty_expect 'size 24 80'
    wait_for 10 is_raw
    pty_resize 50 132
    pty_expect 'size 50 132'
    pty_send $'\x03'
    pty_expect interrupted
    wait_for 10 test -s other
    touch finished
    pty_send $'5\r'
    expect_prompt 5
}

test_tty_is_restored_on_suspension_and_term() { # kills
    open_terminal
    pty_type 'mpilite --tty --report-pid pid -host n1 sed s/in/out/'
    wait_for 10 is_raw
    kill -TSTP "$(<pid)"
    pty_expect 'ready> '
    is_restored
    pty_resize 30 100
    pty_type bg
    pty_expect 'ready> '
    holds_for 0.5 is_restored
    pty_type fg
    wait_for 10 is_raw
    pty_send $'in\r'
    pty_expect $'\nout'
    wait_for 10 rank_has_size '30 100'
    # SIGSTOP leaves it to the shell to put the modes back.
    kill -STOP "$(<pid)"
    pty_expect 'ready> '
    stty -F "$TERMINAL" "$MODES"
    pty_type fg
    wait_for 10 is_raw
    kill -TERM "$(<pid)"
    expect_prompt 143
}

rank_has_size() {
    [[ $(stty -F "/proc/$(pids '^n1 .* sed ')/fd/0" size) == "$1" ]]
}

test_tty_keys_work_again_once_rank_0_has_gone() { # kills
    open_terminal
    pty_type 'mpilite --tty -host n1,n2 head -1 : sleep 60'
    wait_for 10 is_raw
    pty_send $'\r'
    wait_for 10 is_restored
    pty_send $'\x03'
    expect_prompt 130
}

# Programs that draw on the screen move down with a bare line feed.
test_tty_passes_bytes_unchanged_beside_other_ranks() {
    mkfifo go other
    open_terminal
    pty_type "mpilite --tty --on-failure continue -host n1,n2 sh -c 'stty -opost; cat go; seq 2; read x' : \
        sh -c 'cat other; seq 3 4; exit 6'"
    wait_for 10 is_raw
    : >go
    pty_expect $'1\n2\n'
    : >other
    pty_expect $'3\n\r4\n\rmpilite: rank 1 on n2 exited with status 6\n\r'
    pty_send $'\r'
    expect_prompt 6
}

test_tty_with_input_from_a_file() {
    printf 'a\nbcd' >input
    run mpilite --tty -host n1 sh -c 'cat >copy' <input
    expect_success
    cmp input copy
}

test_tty_debugs_one_rank() { # each=localhost,n1
    use_mpi mpich4
    open_terminal
    pty_type "mpilite --tty -host $1,n2,n2,n2 -np 1 gdb -q -nx $MPI/basic : -np 3 $MPI/basic allreduce"
    pty_expect '(gdb) ' 30
    wait_for 10 is_raw
    pty_send $'half a comm\x03'
    pty_expect Quit
    pty_send $'break main\r'
    pty_send $'run allreduce\r'
    pty_expect 'Breakpoint 1, ' 30
    pty_expect '(gdb) '
    pty_send $'continue\r'
    pty_expect 'exited normally' 40
    pty_expect '(gdb) '
    pty_send $'quit\r'
    expect_prompt 0
    expect_match "$SCREEN" "rank "{0..3}" of 4 sum 10"
}
