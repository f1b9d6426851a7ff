# shellcheck shell=bash
# What the coordinator makes of spawn requests, from a rank that speaks PMI-1 by itself.

# Its `spawn PROGRAM [KEY VALUE]` returns once the program has started.
write_parent() {
    cat >parent <<'SCRIPT'
ask() { printf "$@" >&"$PMI_FD" && read -r reply <&"$PMI_FD"; }
spawn() {
    ask 'mcmd=spawn\nnprocs=1\nexecname=%s\ntotspawns=1\nspawnssofar=1\nargcnt=0\npreput_num=0\n%bendcmd\n' "$1" \
        "${2:+info_num=1\\ninfo_key_0=$2\\ninfo_val_0=$3\\n}"
    [[ $reply == *rc=0* ]] || exit 3
}
ask 'cmd=init pmi_version=1 pmi_subversion=1\n'
SCRIPT
    printf '%s\n' "$1" 'ask "cmd=finalize\n"' >>parent
}

test_directory_that_only_looks_staged() {
    mkdir -p my-stage/work
    write_parent "spawn /bin/pwd wdir $PWD/my-stage/work"
    run mpilite -q --stage parent -host n1 bash parent
    expect_success
    expect_stdout "$PWD/my-stage/work"
}

test_late_node_joins_after_finished_spawns() {
    write_parent 'spawn /bin/true host n1; spawn /bin/true host n1; spawn /bin/hostname host n2'
    run mpilite -q -prepend-pattern '%g %h ' -np 1 -host n1,n2 bash parent
    expect_success
    expect_stdout '3 n2 head'
}
