# shellcheck shell=bash disable=SC2016 # quoted code is for the ranks
# The nodes' caches. Each host has its own, and a remote shell that records what is sent to it shows what travels.

prepare() {
    cat >recording <<TEXT
#!/bin/bash
exec "$MPILITE_RSH" "\$@" < <(
    [[ ! -e "$PWD/stall" ]] || {
        stdbuf -o0 head -c 3M
        touch "$PWD/stalled"
        while [[ -e "$PWD/stall" ]]; do sleep 0.02; done
    }
    exec tee -a "$PWD/sent.\${*: -2:1}"
)
TEXT
    chmod +x recording
    MPILITE_RSH=$PWD/recording
    on_login ALL "PATH='${MPILITE%/*}':\$PATH; export XDG_CACHE_HOME='$PWD'/cache.\$STANDIN_HOST"
    mkdir libs
    fill libs/library LIBRARY-1
    fill input INPUT-1
    LIBRARY=../root$PWD/libs/library
    SHIP=(mpilite --ship --ship-also "$PWD/libs" --stage input)
}

# The nodes' scratch directories lie on the file system of their caches, so that files can be borrowed.
share_file_system() {
    mkdir scratch
    on_login ALL "export TMPDIR='$PWD/scratch'"
}

# fill FILE WORD [SIZE]: in place, with lines of that word.
fill() {
    head -c "${3:-200K}" < <(yes "$2") >"$1"
}

# launch HOSTS [OPTION...]: each rank compares what it was given with the originals.
launch() {
    rm -f sent.*
    run "${SHIP[@]}" -host "$@" sh -c 'cmp input "$0/input" && cmp "$1" "$0/libs/library"' "$PWD" "$LIBRARY"
    expect_success
    wait_for 5 is_clean
}

# expect_sent HOST [WORD...]: these files travelled to it, and no other.
expect_sent() {
    expect_equal "$1 $({ grep -aoE '^(INPUT|LIBRARY)-[0-9]+$' "sent.$1" || true; } | sort -u | xargs)" "$1 ${*:2}"
}

# cached HOST WORD: the path of that file in its cache.
cached() {
    grep -lx "$2" "cache.$1"/mpilite/v2/*
}

kib_in() {
    du -sk "cache.$1" | cut -f 1
}

# hold HOSTS [OPTION...]: starts a job that reads its library again once the file `go` exists.
hold() {
    start "${SHIP[@]}" -host "$@" sh -c 'echo up; until [ -e "$0/go" ]; do sleep 0.05; done; sort -u "$1" | tail -n 1' \
        "$PWD" "$LIBRARY"
    wait_for 20 has_lines 1 up "$JOB_OUT"
}

test_only_what_has_changed_travels() {
    prepare
    launch n1
    expect_sent n1 INPUT-1 LIBRARY-1
    expect_equal "$(stat -c %a cache.n1/mpilite)" 700
    launch n1
    expect_sent n1
    (($(wc -c <sent.n1) < 20000)) || fail "a warm launch sent $(wc -c <sent.n1) bytes"
    fill libs/library LIBRARY-2
    launch n1
    expect_sent n1 LIBRARY-2
    (($(wc -c <sent.n1) < 300000)) || fail "the C library was sent again"
    fill input INPUT-2
    launch n1
    expect_sent n1 INPUT-2
}

test_rebuilt_file_with_the_same_size_and_time() {
    prepare
    for round in 1 2 3; do
        fill libs/library "LIBRARY-$round"
        fill input "INPUT-$round"
        touch -d '2020-02-02 02:02:02' libs/library input
        launch n1
    done
}

test_change_through_mmap_on_tmpfs_is_sent() {
    prepare
    fill /dev/shm/mapped abc
    for line in abc bbc; do
        run mpilite --ship --stage /dev/shm/mapped -host n1 head -n 1 mapped
        expect_success
        expect_stdout "$line"
        poke /dev/shm/mapped
    done
    rm /dev/shm/mapped
}

test_inner_nodes_pass_on_only_what_is_wanted_below() {
    prepare
    launch n1,n3
    launch n2
    rm "$(cached n1 INPUT-1)"
    rm "$(cached n2 LIBRARY-1)"
    launch n1,n2,n3 --fanout 1
    expect_sent n1 INPUT-1 LIBRARY-1
    expect_sent n2 LIBRARY-1
    expect_sent n3
}

test_nothing_stays_unless_asked() {
    prepare
    launch n1 --cache-size 0
    run mpilite -host n1 --stage input true
    expect_success
    wait_for 5 is_clean
    not test -e cache.n1
}

declare -A HARM=([overwrite]='chmod u+w "$0"; printf X 1<>"$0"; chmod u-w "$0"' [replace]='rm -f "$0"; echo X >"$0"'
    [remove]='rm -f "$0"' [add]='echo X >"$0.new"')

test_no_job_changes_a_file_for_another() { # each=overwrite,replace,remove,add
    local holder
    prepare
    share_file_system
    launch n1
    hold n1
    holder=$PID
    run "${SHIP[@]}" -host n1 --fetch out sh -c "printf X 1<>input; ${HARM[$1]}" "$LIBRARY"
    expect_success
    [[ $1 == remove ]] || grep -q X "out/mpilite-shipped$PWD"/libs/library*
    touch go
    finish "$holder"
    expect_stdout up LIBRARY-1
    launch n1
    expect_sent n1
    run "${SHIP[@]}" -host n1 sh -c 'ls "${0%/*}"' "$LIBRARY"
    expect_stdout library
    wait_for 5 is_clean
}

test_one_job_at_a_time_borrows_a_shipped_file() { # each=cold,warm
    local holder inode
    prepare
    share_file_system
    [[ $1 == cold ]] || launch n1
    hold n1
    holder=$PID
    inode=$(stat -c %i "$(cached n1 LIBRARY-1)")
    expect_equal "$(stat -c %h "$(cached n1 LIBRARY-1)" "$(cached n1 INPUT-1)" | xargs)" '2 1'
    run "${SHIP[@]}" -host n1 stat -c %i "$LIBRARY"
    expect_success
    expect_no_match "$OUT" "^$inode\$"
    touch go
    finish "$holder"
    run "${SHIP[@]}" -host n1 stat -c %i "$LIBRARY"
    expect_stdout "$inode"
    not matches 'mpilite-*'
}

test_borrower_changes_its_file_for_nobody_else() { # each=during,after
    local borrower
    prepare
    share_file_system
    launch n1
    start "${SHIP[@]}" -host n1 --no-fetch sh -c "${HARM[overwrite]}"'; touch -r "$1/libs/library" "$0"; echo up
        until [ -e "$1/go" ]; do sleep 0.05; done' "$LIBRARY" "$PWD"
    borrower=$PID
    wait_for 20 has_lines 1 up "$JOB_OUT"
    [[ $1 == during ]] || { touch go && finish "$borrower"; }
    run "${SHIP[@]}" -host n1 cmp "$LIBRARY" "$PWD/libs/library"
    expect_success
    touch go
    [[ $1 == after ]] || finish "$borrower"
    launch n1
    expect_sent n1
}

# A power loss may have left a file with its name, size and times but not its bytes.
test_damaged_file_is_sent_again() { # each=INPUT-1,LIBRARY-1
    prepare
    share_file_system
    launch n1
    chmod u+w "$(cached n1 "$1")"
    dd if=/dev/zero of="$(cached n1 "$1")" bs=4K seek=3 count=1 conv=notrunc status=none
    launch n1
    expect_sent n1 "$1"
    launch n1
    expect_sent n1
}

test_holes_and_times_pass_the_cache() {
    prepare
    truncate -s 20M input
    echo end >>input
    truncate -s 30M input
    touch -d '2020-02-02 02:02:02.5' input
    for _ in cold warm; do
        rm -f sent.*
        run "${SHIP[@]}" -host n1 sh -c 'cmp input "$0/input"; stat -c %.9Y input; [ $(du -k input | cut -f 1) -lt 1000 ]' "$PWD"
        expect_success
        expect_stdout "$(stat -c %.9Y input)"
    done
    expect_sent n1
}

# As 0.2.0 left it: a file, and a tree with the time of its last use.
test_cache_of_version_1_goes() { # each=launch,clean
    local old=cache.n1/mpilite/v1
    prepare
    (umask 077 && mkdir -p "$old"/{files,trees/key.000000/root} && fill "$old/files/key" OLD)
    launch n1
    touch -a -d '8 days ago' "$old/trees/key.000000"
    flock -s "$old/trees/key.000000" "${SHIP[@]}" -host n1 true
    run flock -s "$old/trees/key.000000" mpilite --clean --cache -host n1
    expect_match "$OUT" "cache .* kept +$PWD/$old"
    if [[ $1 == clean ]]; then mpilite --clean --cache -host n1; else launch n1; fi
    not test -e "$old"
}

test_cut_transfer_leaves_no_wrong_file() { # kills each=input,libs/library
    prepare
    fill "$1" INPUT-2 6M
    touch stall
    start "${SHIP[@]}" -host n1 sh -c 'echo ran'
    wait_for 20 test -e stalled
    wait_for 10 grep -rqx INPUT-2 cache.n1
    # shellcheck disable=SC2046 # they are numbers
    kill -KILL $(pgrep '^mpilite')
    rm stall
    finish
    expect_stdout
    wait_for 10 count_is 0
    run mpilite --clean -host n1
    launch n1
    expect_match sent.n1 '^INPUT-2$'
    launch n1
    expect_sent n1
}

test_file_that_changes_on_its_way_is_not_kept() {
    prepare
    fill input INPUT-2 16M
    touch stall
    start "${SHIP[@]}" -host n1 sh -c 'echo ran'
    wait_for 20 test -e stalled
    fill input INPUT-3 16M
    rm stall
    finish
    expect_status 125
    expect_message 'cannot read .*/input: it changed while it was being sent'
    not cached n1 INPUT-2
    launch n1
}

test_file_that_is_open_for_writing_is_not_kept() {
    local writer
    prepare
    exec {writer}>>libs/library
    launch n1
    exec {writer}>&-
    launch n1
    expect_sent n1 LIBRARY-1
}

test_launches_at_once() { # each=copied,borrowed
    local jobs=() job
    prepare
    [[ $1 == copied ]] || share_file_system
    fill libs/library LIBRARY-1 3M
    for _ in 1 2 3 4; do
        start "${SHIP[@]}" -host n1 sh -c 'cmp input "$0/input" && cmp "$1" "$0/libs/library"' "$PWD" "$LIBRARY"
        jobs+=("$PID")
    done
    for job in "${jobs[@]}"; do
        finish "$job"
        expect_success
    done
    launch n1
    expect_sent n1
    expect_equal "$(find cache.n1 -type f -size 3M -printf '%i\n' | sort -u | wc -l)" 1
}

test_size_is_bounded_and_the_oldest_goes() { # each=copied,borrowed
    local limit
    prepare
    [[ $1 == copied ]] || share_file_system
    launch n1
    limit=$(($(kib_in n1) + 2500))
    for round in 2 3 4 5; do
        fill libs/library "LIBRARY-$round" 1M
        launch n1 --cache-size "${limit}k"
        expect_sent n1 "LIBRARY-$round"
        (($(kib_in n1) <= limit + 20)) || fail "it holds $(kib_in n1) KiB of $limit"
    done
    cached n1 LIBRARY-4
    not cached n1 LIBRARY-2
    # What does not fit still runs, and a lower limit holds at once.
    launch n1 --cache-size 300k
    (($(kib_in n1) <= 320))
}

test_a_running_job_does_not_need_the_cache() {
    local limit
    prepare
    share_file_system
    fill libs/library LIBRARY-1 1M
    hold n1
    limit=$(($(kib_in n1) + 300))
    rm libs/library
    fill libs/library LIBRARY-2 1M
    run "${SHIP[@]}" -host n1 --cache-size "${limit}k" sh -c 'cmp "$1" "$0/libs/library"' "$PWD" "$LIBRARY"
    expect_success
    (($(kib_in n1) <= limit + 20))
    run mpilite --clean --cache -host n1
    expect_match "$OUT" '^n1 .* cache .* removed '
    touch go
    finish
    expect_success
    expect_stdout up LIBRARY-1
    not matches 'mpilite-*'
    wait_for 5 is_clean
}

test_clean_empties_it() {
    prepare
    export XDG_CACHE_HOME=$PWD/cache.head
    launch n1,n2
    run mpilite --clean -host n1,n2
    expect_no_match "$OUT" cache
    run mpilite --clean --cache --dry-run --json -host n1,n2
    expect_success
    expect_equal "$(jq -rs 'flatten[] | "\(.host) \(.kind) \(.action) \(.what)"' "$OUT" | xargs)" \
        "n1 cache found $PWD/cache.n1/mpilite/v2 n2 cache found $PWD/cache.n2/mpilite/v2"
    cached n1 INPUT-1
    run mpilite --clean --cache -host n1,n2
    expect_success
    expect_match "$OUT" '^n1 .* cache .* removed ' '^n2 .* cache .* removed '
    expect_equal "$(find cache.* -mindepth 1)" ''
    wait_for 5 is_clean
}

test_node_that_cannot_keep_one() {
    prepare
    on_login n1 'unset HOME XDG_CACHE_HOME'
    mkdir -m 500 cache.n2
    mkdir -p cache.n3/mpilite cache.n4 elsewhere
    chmod 777 cache.n3/mpilite
    ln -s ../elsewhere cache.n4/mpilite
    launch 'n[1-5]'
    expect_equal "$(find cache.n[234] elsewhere -type f)" ''
    run "${SHIP[@]}" -v -host 'n[1-5]' true
    expect_match "$ERR" 'n1.*nothing is cached: HOME is not set' 'n2.*nothing is cached: .*Permission denied' \
        'n3.*nothing is cached: .*other users' 'n4.*nothing is cached'
    expect_no_match "$ERR" 'n5.*cached'
    wait_for 5 is_clean
}

test_cache_that_fails_on_the_way() { # each=copied,borrowed
    prepare
    [[ $1 == copied ]] || share_file_system
    fill libs/library LIBRARY-1 6M
    fill libs/second LIBRARY-2 6M
    touch stall
    start "${SHIP[@]}" -host n1 sh -c 'cmp input "$0/input" && diff -r "${1%/*}" "$0/libs"' "$PWD" "$LIBRARY"
    wait_for 20 test -e stalled
    rm -r cache.n1 stall
    finish
    expect_success
    wait_for 5 is_clean
}

test_large_files_in_directories_keep_their_modes() {
    local listing='find data -printf "%p %y %m\n" -type f -exec cksum {} + | sort'
    prepare
    mkdir -p data/locked
    fill data/locked/large INPUT-2
    ln data/locked/large data/twin
    chmod 751 data/twin
    chmod 555 data/locked
    for _ in cold warm; do
        rm -f sent.*
        run "${SHIP[@]}" --stage data -host n1 sh -c "$listing"
        expect_success
        expect_stdout "$(sh -c "$listing")"
    done
    expect_sent n1
    wait_for 5 is_clean
}

test_restart_gets_a_fresh_copy_from_the_cache() {
    prepare
    run "${SHIP[@]}" -host n1 --on-failure restart --no-fetch \
        sh -c 'head -n 1 input; [ "$MPILITE_RESTART" = 1 ] || { echo changed >input; rm "$0/sent.n1"; exit 1; }' "$PWD"
    expect_status 0
    expect_stdout INPUT-1 INPUT-1
    expect_sent n1
    wait_for 5 is_clean
}

test_node_that_joins_for_a_spawn() {
    prepare
    use_mpi ompi4
    for _ in cold warm; do
        rm -f sent.*
        run "${SHIP[@]}" -host n1,n2 -np 1 "$MPI/dynamic" spawn 1 n2
        expect_success
        expect_match "$OUT" '^merged 2 '
    done
    expect_sent n2
    wait_for 5 is_clean
}
