# shellcheck shell=bash disable=SC2016 # for the ranks' shells
# Sandboxes, older kernels, restricted containers and a newer OpenSSH.

test_gvisor() { # nodes=1 limit=120
    use_mpi ompi4
    command -v runsc >/dev/null || skip "runsc is not installed; run 'make setup-all'"
    cat >inside <<END
mpilite -np 2 -genv OMPI_MCA_btl self,vader $MPI/basic allreduce
mpilite -np 2 sh -c 'kill -TERM \$\$' 2>/dev/null
echo \$?
END
    AS=root run runsc --root /tmp/runsc --network=none --ignore-cgroups "do" sh inside
    expect_stdout_unordered 'rank '{0,1}' of 2 sum 3 local 2' 143
}

test_kernel_without_close_range() { # nodes=1
    run strace -f -qq -e trace=close -o calls forbid close_range mpilite --ship -np 1 true
    expect_success
    expect_match calls EBADF
    (($(grep -c EBADF calls) < 500)) || fail "$(grep -c EBADF calls) calls for descriptors that are not open"
}

test_kernel_without_signalfd() { # nodes=1
    run forbid signalfd forbid signalfd4 mpilite true
    expect_status 125
    expect_message 'does not allow signalfd; .*CONFIG_SIGNALFD'
}

test_container_that_forbids_copies_between_ranks() { # nodes=1 each=mpich5,ompi4,ompi5
    use_mpi "$1"
    OMPI_MCA_osc=^ucx run forbid process_vm_readv forbid process_vm_writev mpilite --timeout 50 -np 2 "$MPI/traffic" kinds file
    expect_success
    expect_match "$OUT" '^rank '{0,1}' ok$'
}

use_new_openssh() {
    NEW=$MPI_ROOT/openssh10/bin
    [[ -d $NEW ]] || skip "OpenSSH 10 is not installed; run 'make setup-all'"
    export MPILITE_RSH="$NEW/ssh -F /etc/ssh/ssh_config"
}

test_new_ssh_keeps_its_connection_and_gives_it_up() { # nodes=1
    use_new_openssh
    for _ in 1 2; do
        run mpilite --keep-warm 60 -host n1 true
        expect_success
    done
    expect_equal "$(grep -c Accepted "$TEST_DIR/lab/n1/log")" 1
    run mpilite --clean
    expect_status 0
    wait_for 5 is_clean
}

test_new_ssh_does_not_lead_an_error_with_its_warning() { # nodes=1
    use_new_openssh
    lab sshd n1 -o KexAlgorithms=curve25519-sha256 -o AuthorizedKeysFile=none
    run mpilite -host n1 true
    expect_message 'n1: cannot log in: tester@n1: Permission denied'
}

test_new_sshd_blocks_the_head() { # nodes=1
    use_new_openssh
    # This build wants a /var/empty.
    AS=root on n1 sh -ec 'mkdir -p /run/var/empty /run/var/tmp; mount -n --rbind /var/tmp /run/var/tmp; mount -n --rbind /run/var /var'
    SSHD=$NEW/sshd lab sshd n1 -o 'PerSourcePenalties=authfail:60 noauth:60 min:1'
    not on head ssh -o BatchMode=yes nobody@n1 true 2>/dev/null
    wait_for 10 not on head ssh n1 true 2>/dev/null
    run mpilite -host n1 true
    expect_status 125
    expect_message 'cannot log in: .*PerSourcePenalties'
}
