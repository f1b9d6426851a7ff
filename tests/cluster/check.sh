# shellcheck shell=bash disable=SC2016 # the ranks' shells expand these
# --check, --stacks and the listener, on real nodes.
# shellcheck source=tests/lib/faults.sh
source "$SOURCE/tests/lib/faults.sh"

test_check_when_all_is_well() {
    local version machine cores
    version=$("$MPILITE" --version | cut -d ' ' -f 2) machine=$(uname -m) cores=$(nproc)
    run mpilite --check -host n1,n2,n1 /bin/true
    expect_success
    expect_match "$OUT" '^HOST +OK +LOGIN +AGENT +CPU +CORES +CLOCK +TCP +PEERS +PROGRAM +SOCKETS +MEMORY +GPUS +PROBLEM$' \
        "^n"{1,2}" +yes +[0-9]+\.[0-9]{2} +$version +$machine +$cores +-?0\.[0-9]{3} +yes +yes +same +[1-9] +[0-9.]+ ?[MG]i?B? +[0-9]+( +-)?$"
    expect_equal "$(wc -l <"$OUT")" 3
    run mpilite --check --json -host localhost,n1
    expect_success
    expect_equal "$(jq -c '[.host, .ok, (.login_seconds | type), .version, .cpu, .cores,
        (.clock_offset_seconds | fabs < 1), .tcp, .reaches_peers, .program, .problem]' "$OUT")" \
        "[\"localhost\",true,\"null\",\"$version\",\"$machine\",$cores,true,null,true,null,null]
[\"n1\",true,\"number\",\"$version\",\"$machine\",$cores,true,true,true,null,null]"
    expect_clean
}

# field HOST NAME
field() {
    jq -r --arg host "$1" "select(.host == \$host) | .$2" "$OUT"
}

test_check_finds_hosts_that_are_down() { # nodes=4
    lab stop-sshd n2
    lab firewall n3 drop
    lab sshd n4 -o AuthorizedKeysFile=none
    run mpilite --check --start-timeout 4 -host 'n[1-4],n9x'
    expect_status 1
    expect_stderr
    expect_match "$OUT" '^n1 +yes ' '^n2 +no .*Connection refused; start' '^n3 +no .*still logging in after 4 s' \
        '^n4 +no .*Permission denied.*ssh-copy-id n4' '^n9x +no .*spelling'
    expect_clean
}

test_check_finds_firewalls() { # nodes=3
    lab firewall head reject
    run mpilite --check --json -host 'n[1-3]'
    expect_success
    expect_equal "$(field n1 tcp) $(field n1 reaches_peers)" 'false true'
    lab firewall n2 'tcp dport != 22 drop'
    run mpilite --check --json -host 'n[1-3]'
    expect_status 1
    expect_equal "$(jq .reaches_peers "$OUT" | xargs)" 'false true false'
    expect_equal "$(field n3 problem)" 'cannot reach n2 by TCP, as MPI must; look for a firewall'
}

test_check_compares_the_program() { # nodes=5
    mkdir -p project/bin
    cp /bin/true project/bin/solver
    lab hide n2 project/bin
    lab hide n3 project/bin
    AS=root on n3 cp /bin/false project/bin/solver
    lab hide n4 project
    lab hide n5 project/bin
    AS=root on n5 install -m 644 /bin/true project/bin/solver
    run mpilite --check --json -host 'n[1-5]' -wdir project/bin ./solver
    expect_status 1
    expect_equal "$(jq -r .program "$OUT" | xargs)" 'same missing differs missing missing'
    expect_equal "$(jq .ok "$OUT" | xargs)" 'true false false false false'
    expect_match "$OUT" '"n2".*cannot run ./solver: No such file' '"n3".*solver is not the same file as on head' \
        '"n4".*cannot enter .*/project/bin: No such file' '"n5".*cannot run ./solver: Permission denied'
    expect_clean
}

test_stacks() { # nodes=3
    mkfifo gate
    AS=root on n3 mount -n --bind /dev/null "$(command -v gdb)"
    start mpilite --name slow --fanout 1 -host n1:2,n2:2,n3 sh -c '[ "$MPILITE_RANK" != 1 ] || exec cat gate; exec sleep 600'
    wait_for 20 count_is 5 '^n[1-3] [0-9]+ S (sleep 600|cat gate)'
    run mpilite --stacks slow
    expect_success
    expect_match "$OUT" '^ranks 0, ?2-3 on n\[1-2\]: sleep is sleeping( in [a-z_]+)?$' '^rank 1 on n1: cat is sleeping' \
        '^  #0 .*nanosleep' '^  #0 .*open' '^rank 4 on n3: sleep is sleeping.*\(no backtrace: gdb is missing there'
    expect_equal "$(grep -c '^rank' "$OUT")" 3
    run mpilite --stacks slow --json
    expect_success
    expect_equal "$(jq -c '[.ranks, .hosts, .program, .state, (.frames | length > 0)]' "$OUT" | xargs)" \
        '[[0,2,3],[n1,n2],sleep,sleeping,true] [[1],[n1],cat,sleeping,true] [[4],[n3],sleep,sleeping,false]'
    count_is 5 '^n[1-3] [0-9]+ S (sleep 600|cat gate)'
    kill -TERM "$PID"
    finish
    expect_status 143
    expect_clean
}

door() {
    on head ss -Hltn | awk '$4 !~ /^127\.|:22$/ { sub(/.*:/, "", $4); print $4 }'
}

door_is_open() {
    [[ $(door) ]]
}

descriptors() {
    find "/proc/$1/fd" -mindepth 1 | wc -l
}

# The listener stays open while n2's login waits. n3 is no part of the job.
test_strangers_at_the_listener() { # nodes=3
    local job agent files memory port
    echo "[ \$HOSTNAME != n2 ] || until [ -e $PWD/enter ]; do sleep 0.1; done" >"$HOME/.bashrc"
    start mpilite --link tcp -host n1,n2 "${WAITER[@]}"
    job=$PID
    wait_for 10 door_is_open
    wait_for 10 count_is 2 '^n1 .*mpilite'
    port=$(door) agent=$(role_on head agent)
    files=$(descriptors "$agent") memory=$(peak_kib "$agent")

    # Garbage, a guess at n2's token, and the header of a huge frame with much behind it: no byte comes back.
    for bytes in 'GET / HTTP/1.0\r\n\r\n' '\0\0\0\2%032d' '\377\377\377\377\1%020000000d'; do
        NODE=n3 run bash -c 'printf "$0" 0 | socat -t 5 - "TCP:head:$1" 2>/dev/null' "$bytes" "$port"
        expect_stdout
        expect_within 4
    done
    NODE=n3 run socat -u "TCP:head:$port" -
    expect_stdout
    expect_within 8

    NODE=n3 start bash -c 'for _ in {1..300}; do exec {fd}<>"/dev/tcp/head/$0"; done; echo held; exec sleep 600' "$port"
    wait_for 10 has_lines 1 held "$JOB_OUT"
    (($(descriptors "$agent") <= files + 66)) || fail "it holds $(descriptors "$agent") descriptors"
    (($(peak_kib "$agent") <= memory + 256)) || fail "it grew from $memory to $(peak_kib "$agent") KiB"
    touch enter
    wait_for 4 not door_is_open
    kill "$PID"
    finish
    touch go
    finish "$job"
    expect_success
    expect_equal "$(grep -c '^done' "$OUT")" 2
}
