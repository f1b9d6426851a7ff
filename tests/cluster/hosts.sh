# shellcheck shell=bash disable=SC2016 # the ranks' shells expand these
# Names, addresses, firewalls and logins as small clusters have them.
# shellcheck source=tests/lib/faults.sh
source "$SOURCE/tests/lib/faults.sh"

# links NODE: the peers of its agent's TCP connections.
links() {
    AS=root on "$1" ss -Htnp state established | awk '/mpilite-agent/ { sub(/:[0-9]+$/, "", $4); print $4 }'
}

logins_to() {
    grep -c '^Accepted publickey' "$TEST_DIR/lab/$1/log"
}

test_own_names_map_to_loopback() { # each=mpich5,ompi4
    local node hosts
    use_mpi "$1"
    for node in head n1 n2; do
        hosts=$(sed "s/.* $node\$/127.0.1.1 $node/" "$(lab hosts "$node")")
        echo "$hosts" >"$(lab hosts "$node")"
    done
    run mpilite --timeout 40 --link tcp -host localhost,n1,n2 "$MPI/basic" allreduce
    expect_success
    expect_allreduce 1 1 1
    run mpilite -host localhost,n1,n2 sh -c 'echo "$PMI_HOSTNAME"'
    expect_success
    expect_no_match "$OUT" '^(127\.|localhost|::1)'
}

test_head_has_no_name_and_drops_connections() {
    local node hosts
    for node in head n1 n2; do
        hosts=$(grep -v head "$(lab hosts "$node")")
        echo "$hosts" >"$(lab hosts "$node")"
    done
    run mpilite --link tcp -host n1,n2 pmi1_client
    expect_success
    lab firewall head drop
    run mpilite -host n1,n2 pmi1_client 3
    expect_success
    expect_stdout 'pmi1 size 2 ok'
    # The attempt to connect is given up only after 10 s.
    expect_within 8
    run mpilite --link tcp --start-timeout 6 -host n1,n2 true
    expect_status 125
    expect_message '^mpilite: n\[1-2\]: cannot connect .* by TCP: .*timed out; open the firewall, or leave out --link tcp'
    expect_clean
}

test_every_node_has_the_same_docker0() {
    local node
    for node in head n1 n2; do
        AS=root on "$node" sh -c 'ip link add docker0 up type bridge && ip addr add 198.19.0.1/24 dev docker0'
    done
    start_waiters 2 --link tcp --fanout 1 -host n1,n2
    expect_equal "$(links n2)" 198.18.0.1
    release_waiters 2
}

test_no_name_and_no_ssh() { # nodes=1
    : >"$(lab hosts head)"
    run env PATH=/nowhere "$MPILITE" -np 2 /bin/true
    expect_success
    expect_within 3
    run env PATH=/nowhere "$MPILITE" -host n1 /bin/true
    expect_status 125
    expect_message "n1: .*cannot run the remote shell 'ssh'.*; install it"
}

test_one_login_for_each_host() {
    printf '%s\n' n1 n2 n1 n1 >h
    run mpilite -hostfile h sh -c 'echo "$MPILITE_RANK $(hostname)"'
    expect_success
    expect_stdout_unordered '0 n1' '1 n2' '2 n1' '3 n1'
    expect_equal "$(logins_to n1) $(logins_to n2)" '1 1'
}

test_ipv6_hosts() {
    printf '%s\n' fd00:1ab::1 '[fd00:1ab::2]:2' >h
    start_waiters 3 --link tcp -hostfile h
    expect_equal "$(links n1) $(links n2)" '[fd00:1ab::254] [fd00:1ab::254]'
    release_waiters 3
}

test_each_failed_login_has_its_own_message() { # nodes=3
    local known
    run mpilite -host n1,n9x true
    expect_status 125
    expect_message "^mpilite: n9x: cannot log in: ssh: Could not resolve hostname n9x: .*; check the name's spelling"

    lab sshd n2 -o AuthorizedKeysFile=none
    run mpilite -host n1,n2 true
    expect_status 125
    expect_message "^mpilite: n2: cannot log in: tester@n2: Permission denied \(publickey\); .*'ssh-copy-id n2'"
    expect_equal "$(grep -c 'authenticating user' "$TEST_DIR/lab/n2/log")" 1

    lab stop-sshd n2
    lab stop-sshd n3
    run mpilite -host n1,n2,n3 true
    expect_status 125
    expect_message '^mpilite: n\[2-3\]: cannot log in: ssh: connect to host n. port 22: Connection refused; start'

    lab firewall n3 drop
    run mpilite --start-timeout 3 -host n1,n3 true
    expect_status 125
    expect_message "^mpilite: n3: still logging in after 3 s; the host may be off or behind a firewall.*'ssh n3 true'"

    known=$(<"$HOME/.ssh/known_hosts")
    : >"$HOME/.ssh/known_hosts"
    run mpilite -host n1 true
    expect_status 125
    expect_message "^mpilite: n1: cannot log in: Host key verification failed; run 'ssh n1' once by hand"
    expect_file "$HOME/.ssh/known_hosts"

    echo "${known%% *} $(<"$HOME/.ssh/authorized_keys")" >"$HOME/.ssh/known_hosts"
    run mpilite -host n1 true
    expect_status 125
    expect_message "^mpilite: n1: cannot log in: .*Host key for n1 has changed.*'ssh-keygen -R n1'"

    # The cure is a command that works as it stands.
    lab sshd n1 -p 2222
    echo 'tester@n1 port=2222' >hosts
    : >"$HOME/.ssh/known_hosts"
    run mpilite -hostfile hosts true
    expect_message "Host key verification failed; run 'ssh -p 2222 tester@n1' once by hand"
    echo "[n1]:2222 $(<"$HOME/.ssh/authorized_keys")" >"$HOME/.ssh/known_hosts"
    run mpilite -hostfile hosts true
    expect_message "has changed.*'ssh-keygen -R \[n1\]:2222'"
    expect_clean
}

test_sixteen_aliases_against_three_logins_in_progress() { # nodes=1
    lab sshd n1 -o MaxStartups=3
    printf 'Host a*\n  HostName n1\n' >"$HOME/.ssh/config"
    run mpilite -host 'a[1-16]' pmi1_client
    expect_success
    expect_stdout 'pmi1 size 16 ok'
    expect_match "$TEST_DIR/lab/n1/log" MaxStartups
    expect_equal "$(logins_to n1)" 16
}

test_nodes_cannot_log_in_to_each_other() { # nodes=6 each=reject,drop
    local k
    for k in {1..6}; do lab firewall "n$k" "ip saddr != 198.18.0.254 tcp dport 22 $1"; done
    run mpilite --fanout 2 --start-timeout 8 -host 'n[1-6]' pmi1_client 2
    expect_success
    expect_stdout 'pmi1 size 6 ok'
    expect_clean
}

test_login_prints_without_a_newline() {
    echo 'printf "Welcome"; printf "to stderr" >&2' >"$HOME/.bashrc"
    run ssh n1 true
    expect_equal "$(<"$OUT")" Welcome
    run mpilite -host n1,n2 hostname
    expect_success
    expect_stdout_unordered n1 n2
}

test_arguments_pass_every_login_shell() { # nodes=4
    local words=('!' 'a!b' '$HOME' "it's" '"q"' $'two\nlines' '' '\\ *' '-n') k
    lab shell n1 tcsh
    lab shell n2 fish
    lab shell n3 zsh
    lab busybox n4
    printf '<%s>\n' "${words[@]}" >expected
    run mpilite -host 'n[1-4]' -wdir / -outfile-pattern out.%h sh -c 'printf "<%s>\n" "$@"' sh "${words[@]}"
    expect_success
    for k in 1 2 3 4; do cmp expected "out.n$k"; done
    expect_clean
}

test_login_hangs_in_its_start_up_file() {
    echo '[ "$HOSTNAME" = n1 ] || { printf "Loading modules..."; cat >/dev/null; }' >"$HOME/.bashrc"
    run mpilite --start-timeout 3 -host n1,n2 sleep 600
    expect_status 125
    expect_message '^mpilite: n2: still logging in after 3 s: Loading modules.*; look for a prompt or a start-up file'
    wait_for 5 is_clean
}

test_mpi_on_64_nodes() { # nodes=64 limit=240 alone
    use_mpi ompi4
    run mpilite --timeout 200 -host 'n[1-64]' "$MPI/basic" allreduce
    expect_success
    # shellcheck disable=SC2046 # one word for each rank
    expect_allreduce $(printf '1 %.0s' {1..64})
    expect_clean
}

test_signals_and_suspension_through_a_chain() { # nodes=3
    start mpilite --fanout 1 -host 'n[1-3]' sh -c 'pmi1_client; exec sleep 600'
    wait_for 30 count_is 3 '^n[1-3] [0-9]+ S sleep 600'
    kill -TSTP "$PID"
    wait_for 10 count_is 3 '^n[1-3] [0-9]+ T sleep 600'
    kill -CONT "$PID"
    wait_for 10 count_is 3 '^n[1-3] [0-9]+ S sleep 600'
    kill -INT "$PID"
    finish
    expect_status 130
    expect_stdout 'pmi1 size 3 ok'
    expect_match "$TEST_DIR/lab/n3/log" '^Accepted publickey for tester from 198.18.0.2 '
    expect_clean
}
