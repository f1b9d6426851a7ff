# shellcheck shell=bash disable=SC2016 # the ranks' shells expand these
# What ranks start with, on nodes that differ from each other.

test_what_one_node_lacks() {
    local node
    mkdir program library directory
    cp /bin/true program/app
    echo 'int answer(void) { return 0; }' | cc -shared -fPIC -xc - -o library/libanswer.so
    echo 'int answer(void); int main(void) { return answer(); }' | cc -xc - -o linked -Llibrary -lanswer
    mkdir directory/inner
    lab hide n2 program library directory

    run mpilite -host n1,n2 -np 4 program/app
    expect_status 127
    expect_message 'rank 1 on n2: cannot run program/app: No such file or directory; .*--share or --ship'

    run mpilite -host n1,n2 LD_LIBRARY_PATH=library ./linked
    expect_status 127
    expect_match "$ERR" 'libanswer.so: cannot open' '^mpilite: rank 1 on n2 exited with status 127; .* --ship$'

    run mpilite -host n1,n2 -np 4 -wdir directory/inner sleep 60
    expect_status 125
    expect_stderr "mpilite: rank 1 on n2: cannot enter $PWD/directory/inner: No such file or directory"

    run env -C directory/inner mpilite -l -host n1,n2 printenv PWD
    expect_status 0
    expect_match "$OUT" "^.0. $PWD/directory/inner\$" '^.1. /tmp/mpilite-.*/work$'
    expect_stderr "mpilite: n2: warning: cannot enter $PWD/directory/inner: No such file or directory; running in an empty directory instead"
}

test_limits_and_noexec_tmpdir() {
    local node
    mkdir noexec
    for node in head n1 n2; do AS=root on "$node" mount -n -t tmpfs -o noexec tmpfs "$PWD/noexec"; done
    for node in n1 n2; do lab sshd "$node" -o "SetEnv=TMPDIR=$PWD/noexec"; done
    # So that it has to be sent.
    lab hide n2 mpilite
    run bash -c 'ulimit -s unlimited; umask 077; TMPDIR=$PWD/noexec exec "$@"' bash \
        mpilite -host head,n1,n2 sh -c 'echo $(hostname; ulimit -s; umask) $TMPDIR'
    expect_success
    expect_stdout_unordered {head,n1,n2}" unlimited 0077 $PWD/noexec"
}

test_host_names_for_mpich() {
    local show=(sh -c 'echo "$PMI_HOSTNAME,$MPIR_CVAR_CH3_INTERFACE_HOSTNAME"')
    run mpilite -host n1,198.18.0.2 "${show[@]}"
    expect_success
    expect_stdout_unordered n1,n1 198.18.0.2,198.18.0.2
    run mpilite -host n1 -genv PMI_HOSTNAME=mine "${show[@]}"
    expect_stdout mine,n1
    run mpilite -host n1 -disable-hostname-propagation "${show[@]}"
    expect_stdout ,
    run mpilite -host n1 -iface eth0 "${show[@]}"
    expect_stdout ,
    echo '127.0.1.1 n2' >"$(lab hosts n2)"
    run mpilite -host n1,n2 "${show[@]}"
    expect_stdout_unordered n1,n1 ,
}
