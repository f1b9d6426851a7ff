# shellcheck shell=bash
# Tests run from a copy of the checkout and the built programs, the stage. The checkout itself may lie
# under /tmp, which sandboxes hide, or where the tests' user cannot enter, or be rebuilt meanwhile.

remove_tree() {
    ((EUID == 0)) || chmod -R u+rwx "$1" 2>/dev/null || true
    rm -rf "$1"
}

# Sets STAGE. A stage is locked while in use, so those of killed runs can be told and removed.
make_stage() {
    local root=${TEST_ROOT:-/var/tmp} old
    umask 022
    while IFS= read -r old; do
        if flock -n "$old" true 2>/dev/null; then remove_tree "$old"; fi
    done < <(find "$root" -maxdepth 1 -name 'mpilite-test.??????' -user "$EUID" -mmin +1)
    STAGE=$(mktemp -d "$root/mpilite-test.XXXXXX")
    exec {STAGE_LOCK}<"$STAGE"
    flock "$STAGE_LOCK"
}

# Also sets ISOLATION, to the best that this machine allows.
fill_stage() {
    local built=${TEST_BUILD:-build/tests}
    mkdir "$STAGE/bin" "$STAGE/source"
    (
        cd "$CHECKOUT" || exit
        cp "${MPILITE:-mpilite}" "$STAGE/bin/mpilite" && cp -r "$built/tools" "$built/mpi" "$STAGE" || exit
        # Status 1 only says that a file changed meanwhile.
        { tar -c --warning=none --exclude=./build --exclude=./mpilite . || (($? == 1)); } |
            tar -x --no-same-owner -C "$STAGE/source"
    ) || {
        echo "cannot copy what the tests need; 'make mpilite test-programs' builds it" >&2
        exit 2
    }
    ln -s ../source/tests/cluster/lab "$STAGE/tools/lab"
    chmod -R a+rX "$STAGE"

    if [[ ${TEST_ISOLATION-} ]]; then
        ISOLATION=$TEST_ISOLATION
    elif ((EUID == 0)); then
        unshare --pid --fork --mount-proc --net true 2>/dev/null && ISOLATION=root || ISOLATION=none
    else
        unshare --map-root-user --pid --fork --mount-proc --net true 2>/dev/null && ISOLATION=user || ISOLATION=none
    fi
}

# sandbox NUMBER COMMAND...: becomes a sandbox with COMMAND as its pid 1, so call it in a subshell.
# Everything in it ends with COMMAND or with the caller, and the kernel frees its networks and mounts.
sandbox() {
    local directory=$STAGE/$1 uid=$EUID enter=(unshare --pid --kill-child --mount-proc --net --ipc --uts)
    # A user for each test, as some of the kernel's limits are counted by user.
    ((EUID != 0)) || uid=$((40000 + $1 % 5000))
    shift
    case $ISOLATION in
    user) enter+=(--map-root-user) ;;
    none) enter=() ;;
    esac
    exec {STAGE_LOCK}<&-
    exec env -i --default-signal LANG=C.UTF-8 TERM=xterm SHELL=/bin/bash \
        PATH="$STAGE/bin:$STAGE/tools:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin" \
        STAGE="$STAGE" SOURCE="$STAGE/source" MPILITE="$STAGE/bin/mpilite" ISOLATION="$ISOLATION" \
        MPI_ROOT="${MPI_ROOT:-/opt/mpilite-test}" SANITIZED="${SANITIZED:-false}" SEED="${SEED-}" \
        SOAK_JOBS="${SOAK_JOBS-}" SOAK_FAULTS="${SOAK_FAULTS-}" TMP_KIND="${TMP_KIND:-tmpfs}" \
        TEST_DIR="$directory" TEST_UID="$uid" HOME="$directory/home" USER=tester LOGNAME=tester \
        ASAN_OPTIONS="log_path=$directory/sanitizer" \
        UBSAN_OPTIONS="log_path=$directory/sanitizer:print_stacktrace=1" \
        setpriv --pdeathsig KILL "${enter[@]}" "$STAGE/source/tests/lib/furnish" "$@"
}
