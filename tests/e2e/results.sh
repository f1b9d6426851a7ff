# shellcheck shell=bash disable=SC2016 # quoted code is for the ranks
# That no file is lost: neither a result nor one of the user's.
# shellcheck source=tests/lib/results.sh
source "$SOURCE/tests/lib/results.sh"

# Prints "up", and waits for the file `go` in $0.
WAIT='echo up; until [ -e "$0/go" ]; do sleep 0.02; done'

test_results_come_home_unasked() { # disk
    touch input
    run mpilite -host localhost,n1 --stage input sh -c 'mkdir sub; echo $MPILITE_JOB >sub/job'
    expect_status 0
    expect_tree mpilite-* sub sub/job
    expect_stderr "mpilite: the results are in mpilite-$(cat mpilite-*/sub/job)"
    run mpilite -host n1 --stage input --fetch 'out/%j/%h' sh -c 'echo $MPILITE_JOB | tee job'
    expect_success
    cmp "$OUT" "out/$(<"$OUT")/n1/job"
    expect_clean
}

test_no_folder_without_results() {
    mkdir closed
    touch closed/input
    chmod 555 closed
    run env -C closed mpilite -host n1 --stage input cat input
    expect_success
    run env -C closed mpilite -host n1 --stage input --no-fetch touch result
    expect_success
    run mpilite -host n1 --stage closed/input rm input
    expect_success
    expect_tree . closed closed/input
    expect_clean
    run env -C closed mpilite -host n1 --stage input touch result
    expect_status 125
    expect_message 'n1: the results stay in /tmp/.*Permission denied'
    run mpilite --recover out -host n1
    test -e out/mpilite-*-0/n1/result
}

test_files_that_the_ranks_never_saw_are_kept() {
    touch input
    local run
    for run in first second second third; do
        run mpilite -host n1 --stage input --fetch out sh -c "echo $run | tee log >other"
    done
    expect_message 'set aside 2 older files in the way of results, the first as out/(log|other).~2~$'
    expect_file <(cat out/log{.~1~,.~2~,}) first second third
}

test_staged_file_that_was_edited_meanwhile_stays() { # disk each=plain,ship
    local words=()
    [[ $1 == plain ]] || words=(--ship --cache-size 0)
    mkdir case
    echo old | tee case/{edited,mode,other} >/dev/null
    start mpilite "${words[@]}" -host n1 --stage case --fetch . sh -c "echo new | tee case/edited >case/other; chmod +x case/mode; $WAIT" "$PWD"
    wait_for 20 has_lines 1 up "$JOB_OUT"
    echo own | tee case/edited >case/mode
    touch go
    finish
    expect_status 0
    expect_message 'kept 2 staged files that have changed here meanwhile'
    expect_tree case edited edited.n1 mode mode.n1 other
    expect_file <(cat case/*) own new own old new
}

test_staged_link_to_a_directory_takes_its_results() {
    mkdir real
    echo old >real/file
    ln -s real case
    run mpilite -host n1 --stage case --fetch . sh -c 'echo new | tee case/file >case/more'
    expect_success
    expect_tree . case real real/file real/more
    expect_file real/file new
}

test_times_and_holes_survive_both_ways() { # disk
    local show='stat -c "%n %.9Y" data data/sparse data/link; cksum <data/sparse; [ $(du -sk data | cut -f 1) -lt 1000 ]'
    mkdir data
    truncate -s 100M data/sparse
    echo middle >>data/sparse
    truncate -s 200M data/sparse
    ln -s sparse data/link
    touch -h -d '1960-02-02 02:02:02.25' data/sparse data/link data
    run mpilite -host n1 --stage data --fetch out sh -c "$show && cp -a data copy"
    expect_success
    expect_stdout "$(sh -c "$show")"
    mv out/copy out/data
    (cd out && sh -c "$show") | diff - "$OUT"
}

test_own_folders_are_not_staged() {
    mkdir -p mpilite-{0123456789{,-2},shipped,notes} sub/.mpilite-0123456789
    run mpilite -host n1 --stage . find . -mindepth 1
    expect_success
    expect_stdout_unordered ./mpilite-notes ./sub
    run mpilite -host n1 --stage mpilite-0123456789 ls
    expect_stdout mpilite-0123456789
}

test_source_that_changes_on_its_way_fails_the_launch() {
    # Otherwise mpilite itself would be among the bytes that pass before the stall.
    on_login ALL "PATH='${MPILITE%/*}':\$PATH"
    cat >slow <<TEXT
#!/bin/bash
exec "$MPILITE_RSH" "\$@" < <(stdbuf -o0 head -c 8M; touch "$PWD/stalled"; until [[ -e "$PWD/go" ]]; do sleep 0.02; done; exec cat)
TEXT
    chmod +x slow
    head -c 30M /dev/zero >input
    start env MPILITE_RSH="$PWD/slow" mpilite -host n1 --stage input echo ran
    wait_for 20 test -e stalled
    printf x 1<>input
    touch go
    finish
    expect_status 125
    expect_stdout
    expect_message 'cannot read .*/input: it changed while it was being sent'
    wait_for 5 is_clean
}

test_incomplete_set_stays_apart() { # kills each=abort,continue
    mkdir case
    echo 1 | tee case/part.0 >case/part.1
    start mpilite --on-failure "$1" --grace 0.1 -host n1,n2 --stage case --fetch . sh -c "echo 2 >case/part.\$MPILITE_RANK; $WAIT" "$PWD"
    wait_for 20 has_lines 2 up "$JOB_OUT"
    kill -KILL "$(role_on n2 agent)"
    wait_for 20 has_lines 1 'lost n2' "$JOB_ERR"
    touch go
    finish
    expect_status 125
    expect_match "$ERR" 'n2: any results stay in'
    if [[ $1 == abort ]]; then
        expect_file <(cat case/part.? mpilite-*-0/n1/case/part.0) 1 1 2
        expect_match "$ERR" 'kept apart in mpilite-[0-9a-f]+-0$'
    else
        expect_file <(cat case/part.?) 2 1
    fi
    run mpilite -host n2 true
    expect_status 0
    expect_message "n2: warning: an earlier job's results stay in /tmp/.*/work; mpilite --recover DIR"
    run mpilite --recover . -host n2
    expect_status 0
    expect_message 'recovered 2 files into \.$'
    expect_file mpilite-*-0/n2/case/part.1 2
    expect_clean
}

# This is how 0.2.0 leaves them.
test_results_of_version_1_are_recovered() {
    local kept=/tmp/mpilite-0123456789-2-1-stage
    mkdir -m 700 "$kept"{,/work,/work/sub}
    ln -s "$(hostname)" "$kept/host"
    ln -s version-1 "$kept/results"
    echo result | tee "$kept/work/sub/file" >/dev/null
    touch "$kept/litter"
    run mpilite --recover '100%h' -host n1
    expect_status 0
    expect_file '100%h/mpilite-0123456789-2/n1/sub/file' result
    expect_clean
    run mpilite --recover out -host n1
    expect_status 0
    expect_message 'found no results'
}

test_recover_brings_what_lies_beside_shipped_files_and_spares_live_jobs() { # kills
    local live
    start mpilite -host n1 --ship --cache-size 0 --fetch live sh -c "echo >file; $WAIT" "$PWD"
    live=$PID
    wait_for 20 has_lines 1 up "$JOB_OUT"
    start mpilite -host n2 --ship --cache-size 0 sh -c 'echo log >$MPILITE_SHIP_ROOT/log; echo up; exec sleep 600'
    wait_for 20 has_lines 1 up "$JOB_OUT"
    kill -KILL "$PID"
    finish
    wait_for 10 count_is 0 '^n2 '
    run mpilite --recover out -host n1
    expect_status 0
    expect_file out/mpilite-*-0/n1/mpilite-shipped/log log
    touch go
    finish "$live"
    expect_success
    expect_tree live file
}

test_interrupted_move_is_finished_by_the_next_command() { # kills each=stage,fetch,recover
    mkdir case
    (cd case && seq 20000 | xargs touch)
    start mpilite -host n1 --stage case --fetch . sh -c 'for name in case/*; do echo new >$name; done'
    until [[ -e $(echo .mpilite-*/moves) ]]; do [[ -e /proc/$PID ]]; done
    kill -KILL "$(role_on head helper)"
    finish
    expect_status 125
    expect_match "$ERR" '\. holds only a part of the last fetch; mpilite --recover \. finishes it'
    expect_equal "$(find case -type f | wc -l)" 20000
    rm -r /tmp/mpilite-*-stage
    case $1 in
    stage) run mpilite -host n1 --stage . --no-fetch sh -c 'cat case/* | wc -l' && expect_stdout 20000 ;;
    fetch) run mpilite -host n1 --stage case/1 --fetch . true ;;
    recover) run mpilite --recover . -host n1 ;;
    esac
    expect_status 0
    expect_match "$ERR" 'had been interrupted; its files are now all in place'
    expect_equal "$(cat case/* | wc -l) $(ls -A)" '20000 case'
}

test_results_reach_a_directory_on_another_file_system() {
    touch input
    mkdir -p out /dev/shm/far
    ln -s /dev/shm/far out/n1
    run mpilite -host n1 --stage input --fetch out/%h sh -c 'echo 1 >file; ln -s file link'
    expect_success
    expect_tree /dev/shm/far file link
    expect_file /dev/shm/far/link 1
    rm -r /dev/shm/far
}

test_options_that_do_not_fit() {
    touch input
    local words message
    while IFS='|' read -r words message; do
        # shellcheck disable=SC2086 # it holds several words
        run mpilite $words </dev/null
        expect_status 2
        expect_message "$message"
    done <<'TEXT'
--stage input --no-fetch --fetch out true|--fetch cannot be combined with --no-fetch
--stage input --no-fetch --fetch-every 1 true|--fetch-every cannot be combined with --no-fetch
--fetch-every 1 true|--fetch-every needs --stage or --ship
--recover out true|--recover takes no program
--recover out --dry-run|--recover takes only a directory and the hosts
--recover input|--recover: cannot write in input
TEXT
}
