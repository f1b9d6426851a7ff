# shellcheck shell=bash
# In end-to-end tests any host name is this machine, reached through tests/tools/standin.c.
# HOST may be ALL.

export MPILITE_RSH=$STAGE/tools/standin
# One line for each login: HOST FROM USER PORT PID, with "-" for what was not given. PID is the client's.
LOGINS=$TEST_DIR/logins
: >"$LOGINS"

# on_login HOST CODE: sh code to run there before the login shell. It sees STANDIN_HOST and STANDIN_FROM.
on_login() {
    printf '%s\n' "$2" >>"$TEST_DIR/$1.login"
}

# login_shell HOST PROGRAM
login_shell() {
    on_login "$1" "SHELL=$(command -v "$2")"
}

# login_prints HOST TEXT: on stdout, with no newline added.
login_prints() {
    on_login "$1" "printf %s '${2//\'/\'\\\'\'}'"
}

# login_delays HOST SECONDS
login_delays() {
    on_login "$1" "sleep $2"
}

# login_hangs HOST: until the client goes.
login_hangs() {
    on_login "$1" 'cat >/dev/null; exit 255'
}

# login_fails HOST TEXT: as ssh does.
login_fails() {
    on_login "$1" "printf '%s\n' '${2//\'/\'\\\'\'}' >&2; exit 255"
}

# login_resets HOST: forgets what it was told.
login_resets() {
    rm "$TEST_DIR/$1.login"
}
