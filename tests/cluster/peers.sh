# shellcheck shell=bash disable=SC2016 # the ranks' shells expand these
# What other launchers' users and programs expect of mpiexec.

# expect_classified LEAST PREFIX: the settings on stdin, of which there are at least so many, are all in the table.
expect_classified() {
    local name count=0
    while read -r name; do
        count=$((count + 1))
        if [[ $name == -* ]]; then
            "$MPILITE" --dry-run "$name" 1 1 true </dev/null 2>&1 | grep -F "unknown option '$name'" || true
        else
            env "$2$name=1" "$MPILITE" --dry-run true 2>&1 | grep 'does not know' || true
        fi
    done < <(sort -u) >unclassified
    expect_file unclassified
    ((count >= $1)) || fail "only $count settings were listed"
}

test_every_option_of_the_peers_is_classified() { # nodes=1
    use_mpi ompi5
    local launcher
    for launcher in mpiexec.mpich "$MPI_ROOT"/{mpich5,mvapich,intel}/bin/mpiexec.hydra; do
        ("$launcher" --help || true) | awk '$1 ~ /^-/ { print $1 }' | tr / '\n' | expect_classified 35 ''
    done
    mpirun.openmpi --allow-run-as-root --help all | grep -E '^ {0,3}-' | awk '{ print $1 }' | tr '|' '\n' | expect_classified 150 ''
    # Open MPI 5's mpirun lists nothing itself. prterun's table breaks long names after a dash.
    "$MPI_ROOT/ompi5/bin/prterun" --help | cut -c 3-23 | sed 's/ *$//' | tr -d '\n' | grep -oE '"--?[a-zA-Z][a-zA-Z-]*[a-zA-Z]|"-[a-zA-Z]"' |
        tr -d '"' | expect_classified 65 ''
}

test_every_parameter_and_variable_of_the_peers_is_classified() { # nodes=1
    use_mpi ompi5
    local frameworks='(orte|prte|plm|rmaps|ras|odls|errmgr|ess|iof|oob|routed|rml|grpcomm|state|schizo|filem|rtc|regx|hwloc)'
    ompi_info --all --parsable | awk -F : -v family="^$frameworks$" '$2 ~ family && $4 == "param" { print $5 }' |
        expect_classified 200 OMPI_MCA_
    "$MPI_ROOT/ompi5/bin/prte_info" --all | grep -oP "\"\\K$frameworks(_\\w+)?(?=\" \\(current)" | expect_classified 130 PRTE_MCA_
    strings "$MPI_ROOT"/{mpich5,intel}/bin/mpiexec.hydra | grep -xE '(HYDRA|I_MPI_(HYDRA|JOB|PIN|BIND|FAULT))(_[A-Z]+)+' | expect_classified 70 ''
    run env OMPI_MCA_rmaps_of_tomorrow=1 mpilite true
    expect_message 'OMPI_MCA_rmaps_of_tomorrow has no effect: mpilite does not know this setting'
}

test_kubeflow_job() {
    printf '%s\n' 'n1 slots=1' 'n2 slots=1' >hosts
    OMPI_MCA_orte_default_hostfile=hosts OMPI_MCA_orte_keep_fqdn_hostnames=true OMPI_MCA_plm_rsh_args='-o ConnectionAttempts=10' \
        run mpilite -np 2 hostname
    expect_success
    expect_stdout_unordered n1 n2
}

test_program_started_alone_spawns() { # each=mpich5,mvapich,intel
    use_mpi "$1"
    mkdir bin
    ln -s "$MPILITE" bin/mpiexec
    PATH=$PWD/bin:$PATH run timeout 60 "$MPI/dynamic" spawn 2
    expect_status 0
    wait_for 10 is_clean
    expect_stdout_unordered "child "{0,1}" of 2 appnum 0 on head in $PWD" 'merged 3 sum 6'
}

test_wrapper_that_closes_descriptors() { # each=mpich5,intel
    use_mpi "$1"
    run mpilite --timeout 60 -pmi-port -host n1:2,n2 python3 -c 'import subprocess, sys; sys.exit(subprocess.call(sys.argv[1:]))' \
        "$MPI/basic" allreduce
    expect_success
    expect_allreduce 2 2 1
}

test_spawn_info_keys() { # each=mpich5,ompi5
    use_mpi "$1"
    INFO=map_by=node run mpilite --timeout 60 -host n1:4,n2:4 -np 1 "$MPI/dynamic" spawn 2
    expect_success
    expect_match "$OUT" '^child 0 .* on n1 ' '^child 1 .* on n2 '
    INFO=map_by=NODE run mpilite --timeout 60 -host n1:4,n2:4 -np 1 "$MPI/dynamic" spawn 2
    expect_success
    expect_match "$OUT" '^child 1 .* on n2 '
    INFO=map_by=ppr:2:node run mpilite --timeout 60 -host n1:4,n2:4 -np 1 "$MPI/dynamic" spawn 3
    expect_success
    expect_match "$OUT" '^child 1 .* on n1 ' '^child 2 .* on n2 '
    INFO=map_by=slot:nolocal run mpilite --timeout 60 -host n1:4 -np 1 "$MPI/dynamic" spawn 1
    expect_match "$ERR" 'the info map_?by=slot:nolocal of MPI_Comm_spawn has no effect'
    INFO=add-host=n3 run mpilite --timeout 60 -host n1:4 -np 1 "$MPI/dynamic" spawn 1
    expect_match "$ERR" 'the info add-?host=n3 of MPI_Comm_spawn has no effect'
    [[ $1 == mpich5 ]] || return 0 # Open MPI does not pass this key on
    INFO=hosts=n2 run mpilite --timeout 60 -host n1:4,n2:4 -np 1 "$MPI/dynamic" spawn 1
    expect_match "$OUT" '^child 0 .* on n2 '
}

test_head_is_known_by_its_address() {
    lab stop-sshd head
    run mpilite -host "$(on head hostname -I | cut -d ' ' -f 1),n1" hostname
    expect_success
    expect_stdout_unordered head n1
}

test_ssh_settings() {
    MPILITE_RSH='ssh -n' run mpilite -host n1 true
    expect_status 125
    expect_message 'must pass its stdin on'
    printf '%s\n' 'RemoteCommand tmux' 'LocalForward 2345 localhost:22' 'ExitOnForwardFailure yes' 'Include /etc/ssh/ssh_config' >config
    MPILITE_RSH="ssh -F $PWD/config" run mpilite -host n1,n2 hostname
    expect_success
    expect_stdout_unordered n1 n2
    # ssh -G prints the settings that it would use, and they end up in the message.
    for flag in '' -X; do
        MPILITE_RSH="ssh -G $flag" run mpilite -v -host n1 true
        expect_match "$ERR" "forwardx11 $([[ $flag ]] && echo yes || echo no)"
    done
}

# dropbear admits five logins at a time from one address.
test_dropbear_and_its_client() { # nodes=1
    lab stop-sshd n1
    lab dropbear n1
    local name names=()
    for name in alias{1..12}; do
        echo "198.18.0.1 $name" >>"$(lab hosts head)"
        names+=("$name")
    done
    dropbearconvert openssh dropbear "$HOME"/.ssh/id_ed25519 key 2>/dev/null
    chown "$TEST_UID" key
    MPILITE_RSH="dbclient -y -y -i $PWD/key" run mpilite -q -host "$(IFS=, && echo "${names[*]}")" true
    expect_status 0
    MPILITE_RSH="dbclient -i $PWD/key" run mpilite -host alias1 true
    expect_status 125
    expect_message "log in once by hand and accept the host's key"
}
