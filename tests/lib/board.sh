# shellcheck shell=bash disable=SC2034 # the tests read these variables
# An emulated ARM board on the lab's switch: a real kernel, with busybox and dropbear and no other file.
# A test that sources this needs a lab (the mark nodes=N). `make test-board` builds what lies under $BOARD.

BOARD=$STAGE/mpi/board
SYSROOT=$BOARD/system/sysroot
BOARD_ADDRESS=198.18.0.251

# boot_board: returns when the host "board" accepts logins from every node. It has four CPUs and BOARD_MIB (256)
# of memory, in two NUMA nodes; all of its files are in that memory. With BOARD_BITS=32 its logins see an ARMv8
# in 32-bit mode. BOARD_QUOTA is their CPU time in each 100 ms, in microseconds.
# `lab cut board` and `lab mend board` work on it, and it is switched off when the test ends.
boot_board() {
    local mib=${BOARD_MIB:-256} console=$TEST_DIR/board.log node numa=()
    [[ -e $BOARD/system/kernel ]] || skip "there is no board; 'make setup-board' installs it"
    for node in $(<"$TEST_DIR/lab/nodes"); do echo "$BOARD_ADDRESS board" >>"$(lab hosts "$node")"; done
    board_files "$TEST_DIR/board"
    (cd "$TEST_DIR/board" && find . | busybox cpio -o -H newc >../initrd 2>/dev/null)
    for node in 0 1; do
        numa+=(-object "memory-backend-ram,id=m$node,size=$((mib / 2))M"
            -numa "node,memdev=m$node,cpus=$((2 * node))-$((2 * node + 1))")
    done
    ip tuntap add board mode tap
    ip link set board up master br0
    qemu-system-aarch64 -nodefaults -display none -serial stdio -no-reboot -M virt -cpu cortex-a53 -smp 4 \
        -m "$mib" "${numa[@]}" -netdev tap,id=net,ifname=board,script=no,downscript=no \
        -device virtio-net-device,netdev=net -kernel "$BOARD/system/kernel" -initrd "$TEST_DIR/initrd" \
        -append "quiet panic=-1 cryptomgr.notests ADDRESS=$BOARD_ADDRESS BITS=${BOARD_BITS:-64} OWNER=$TEST_UID QUOTA=${BOARD_QUOTA:-max}" \
        </dev/null >"$console" 2>&1 {LOG}>&- &
    BOARD_PID=$!
    trap board_off EXIT
    wait_for 120 board_is_up
}

board_is_up() {
    [[ $(state_of "$BOARD_PID") != gone ]] || fail "the board did not boot"
    grep -q '^board is up' "$TEST_DIR/board.log"
}

board_off() {
    (($? == 0)) || sed '/Kernel panic/q' "$TEST_DIR/board.log" | tail -n 20 | sed "s/^/the board's console: /" >&"$LOG"
    kill -KILL "$BOARD_PID" 2>/dev/null || true
    wait "$BOARD_PID" 2>/dev/null || true
}

# board_files DIRECTORY: its root. The user, the keys and the names of hosts are the lab's.
board_files() {
    cp -r "$BOARD/system/files" "$1"
    install "$SOURCE/tests/board/init" "$1"
    install -D -m 600 -t "$1/home/tester/.ssh" "$HOME/.ssh/authorized_keys"
    install -D -m 644 "$(lab hosts head)" "$1/etc/hosts"
    printf '%s\n' root:*:0:0::/:/bin/sh "tester:*:$TEST_UID:$TEST_UID::/home/tester:/bin/sh" >"$1/etc/passwd"
    dropbearconvert openssh dropbear "$TEST_DIR/lab/host_key" "$1/etc/host_key" 2>/dev/null
}

# on_board COMMAND: a command line for its shell, as the ordinary user.
on_board() {
    on head ssh -o BatchMode=yes board "$1"
}

# expect_clean, and on the board no file in /tmp or /dev/shm, and no process of the user but the one that looks.
expect_board_clean() {
    expect_clean
    # shellcheck disable=SC2016 # for the board
    on_board 'find /tmp /dev/shm -mindepth 1 ! -name "mpilite-$(id -u)"; exec ps -o user,args' |
        awk '/^\// || ($1 == "tester" && !/dropbear|ps -o user,args/)' >"$TEST_DIR/left"
    expect_file "$TEST_DIR/left"
}
