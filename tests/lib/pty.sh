# shellcheck shell=bash
# A command on a real terminal, through tests/tools/pty.c. One at a time.

# Everything that the terminal has shown.
SCREEN=$TEST_DIR/screen

# pty_start COMMAND...: on 24 rows of 80 columns.
pty_start() {
    rm -f "$TEST_DIR"/pty.{orders,answers}
    mkfifo -m 666 "$TEST_DIR"/pty.{orders,answers}
    start pty "$TEST_DIR"/pty.{orders,answers} "$SCREEN" "$@"
    pty_pid=$PID
}

# An interactive bash, at its prompt "ready> ".
pty_shell() {
    pty_start env PS1='ready> ' HISTFILE= bash --norc --noprofile --noediting -i
    pty_expect 'ready> '
}

# The FIFOs are open only during an order, so that no other command inherits them.
pty_order() {
    {
        printf '%s\0' "$1" >&3
        read -r -t "${2:-10}" -u 4 pty_answer || fail "the terminal did not answer: $1"
    } 3<>"$TEST_DIR/pty.orders" 4<>"$TEST_DIR/pty.answers"
    [[ $pty_answer != no ]] || fail "on the terminal: $1"
}

# pty_send KEYS, such as $'\x03' for Ctrl-C and $'\x1a' for Ctrl-Z.
pty_send() {
    pty_order "send $1"
}

# pty_type LINE. The terminal echoes it, so do not expect text that the line itself holds.
pty_type() {
    pty_send "$1"$'\n'
}

# pty_expect TEXT [SECONDS]: it shows, after what was expected last.
pty_expect() {
    local ms
    ms=$(to_ms "${2:-10}")
    pty_order "expect $ms $1" $((ms / 1000 + 10))
}

# pty_resize ROWS COLUMNS
pty_resize() {
    pty_order "resize $1 $2"
}

# As when the terminal's window is closed.
pty_hangup() {
    pty_order hangup
}

# Waits for the command to end, and sets STATUS.
pty_finish() {
    pty_order finish
    finish "$pty_pid"
}
