# shellcheck shell=bash
# What an agent needs for a login lies on a file server that does not answer.

# hang_on NODE: there, `dead` shows the directory `real` and then stops answering.
hang_on() {
    mkdir -p real dead
    AS=root on "$1" bindfs -o nonempty,attr_timeout=0,entry_timeout=0,negative_timeout=0 real dead
    SERVER=$(pgrep -n -x bindfs)
    trap 'kill -KILL "$SERVER"' EXIT
    kill -STOP "$SERVER"
}

test_a_remote_shell_that_hangs_is_named() { # each=search,path
    local shell=ssh
    [[ $1 == search ]] || shell=$PWD/dead/ssh
    hang_on head
    run env PATH="$PWD/dead:$PATH" "$MPILITE" --start-timeout 2 -launcher-exec "$shell" -host n1,n2 /bin/true
    expect_status 125
    expect_message "^mpilite: n\[1-2\]: .*cannot run the remote shell: the file system of $PWD/dead/ssh on head does not answer"
    expect_within 5
}

test_a_signal_ends_a_job_whose_remote_shell_hangs() { # nodes=1
    hang_on head
    start mpilite -launcher-exec "$PWD/dead/ssh" -host localhost,n1 sleep 600
    wait_for 10 count_is 1 '^head [0-9]+ . sleep 600'
    kill -TERM "$PID"
    finish
    expect_status 143
    expect_within 5
}

# The script's interpreter is found only by exec itself.
test_the_head_steps_in_for_a_node_whose_remote_shell_hangs() {
    mkdir real dead
    ln -s /bin/sh real/sh
    ln -s /bin/sh dead/sh
    printf '#!%s\n%s\n' "$PWD/dead/sh" 'exec ssh -T "$@"' | install -m 755 /dev/stdin shell
    hang_on n1
    run mpilite --start-timeout 6 --fanout 1 -launcher-exec "$PWD/shell" -host n1,n2 hostname
    expect_success
    expect_stdout_unordered n1 n2
}

test_a_binary_that_hangs_is_named() { # nodes=1
    mkdir bin
    cp "$MPILITE" bin
    ln -s "$PWD/dead/binary" bin/mpilite.riscv64
    lab hide n1 mpilite bin
    printf '#!/bin/sh\necho riscv64\n' | install -m 755 /dev/stdin uname
    AS=root on n1 mount -n --bind uname "$(command -v uname)"
    hang_on head
    run bin/mpilite --start-timeout 3 -host n1 true
    expect_status 125
    expect_message "n1: .*the file system of $PWD/bin/mpilite.riscv64 on head does not answer"
    expect_within 6
}
