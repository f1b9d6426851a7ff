# shellcheck shell=bash disable=SC2016 # the ranks' shells expand these
# Labels, time stamps and files for the ranks' output.

both=(sh -c 'echo out; echo err >&2')
date_pattern='[A-Z][a-z]{2} [A-Z][a-z]{2} [ 0-9]{2} [0-9:]{8} [0-9]{4}'

test_each_peers_label() {
    run mpilite -prepend-rank -host n1 sh -c 'printf "a\n\nb"; echo err >&2'
    printf '[0] a\n[0] \n[0] b' | cmp - "$OUT"
    expect_stderr '[0] err'
    run mpilite --tag-output -host n1,n2 "${both[@]}"
    expect_stdout_unordered '[1,0]<stdout>:out' '[1,1]<stdout>:out'
    expect_equal "$(sort "$ERR" | xargs)" '[1,0]<stderr>:err [1,1]<stderr>:err'
}

test_label_pattern() {
    run mpilite -prepend-pattern '%r %h %p %g 5%%: ' -host n2,localhost,n1,n2 echo a
    expect_success
    expect_stdout_unordered '0 n2 0 0 5%: a' '1 localhost 1 0 5%: a' '2 n1 2 0 5%: a' '3 n2 0 0 5%: a'
    run mpilite -prepend-pattern '%t ' sh -c 'sleep 1; echo a'
    expect_match "$OUT" "^[1-$((ELAPSED_MS / 1000))] a$"
}

test_time_stamps() {
    local before=$EPOCHSECONDS stamp
    export TZ=XYZ-5
    run mpilite --timestamp-output "${both[@]}"
    expect_match "$OUT" "^$date_pattern<stdout>:out$"
    expect_match "$ERR" "^$date_pattern<stderr>:err$"
    stamp=$(date -d "$(cut -d '<' -f 1 "$OUT")" +%s)
    ((before - 1 <= stamp && stamp <= EPOCHSECONDS)) || fail "the stamp is not the local time"
    run mpilite --output tag,timestamp echo a
    expect_match "$OUT" "^$date_pattern\[1,0\]<stdout>:a$"
    run mpilite -prepend-timestamp -l echo a
    expect_match "$OUT" "^$date_pattern \[0\] a$"
}

test_merging() {
    run mpilite --output merge -l -host n1,n2 "${both[@]}"
    expect_success
    expect_stdout_unordered '['{0,1}'] '{out,err}
    # mpilite's own messages stay on stderr.
    run mpilite --merge-stderr-to-stdout sh -c 'echo err >&2; exit 1'
    expect_stdout err
    expect_message 'status 1'
}

test_file_patterns() {
    echo stale >out.0
    run mpilite -outfile-pattern out.%r -errfile-pattern err.%h -host n1,n2,n1 sh -c \
        'echo out $MPILITE_RANK; echo err >&2'
    expect_success
    expect_stdout
    expect_equal "$(echo *)" 'err.n1 err.n2 out.0 out.1 out.2'
    expect_file out.0 'out 0'
    expect_file out.2 'out 2'
    expect_file err.n1 err err
    expect_file err.n2 err
    run mpilite -outfile all -l "${both[@]}"
    expect_file all '[0] out'
    expect_stderr '[0] err'
}

test_two_names_for_one_file_lose_nothing() {
    run mpilite -outfile log -errfile ./log -np 2 "${both[@]}"
    expect_success
    expect_equal "$(sort log | xargs)" 'err err out out'
    run sh -c 'echo before; exec "$@"' sh mpilite -errfile /dev/stdout -np 2 "${both[@]}"
    expect_success
    expect_stdout_unordered before out out err err
}

test_output_directory() {
    run mpilite --output-filename 'deep/100%r' -host n1,n2 -np 10 "${both[@]}"
    expect_status 0
    expect_equal "$(cat "$OUT" "$ERR" | wc -l)" 20
    expect_equal "$(echo deep/100%r/1/*)" "$(echo deep/100%r/1/rank.0{0..9})"
    expect_file deep/100%r/1/rank.09/stdout out
    expect_file deep/100%r/1/rank.09/stderr err
    run mpilite --output-directory quiet:nocopy "${both[@]}"
    expect_success
    expect_stdout
    expect_file quiet/1/rank.0/stderr err
}

test_more_files_than_the_soft_limit() {
    run prlimit --nofile=40: mpilite -outfile-pattern out.%r -np 50 sh -c 'ulimit -n'
    expect_success
    expect_equal "$(cat out.* | uniq -c | xargs)" '50 40'
}

test_file_that_cannot_be_made() {
    touch plain
    run mpilite -outfile-pattern plain/out.%r -host n1,localhost sleep 60
    expect_status 125
    expect_stderr 'mpilite: cannot write plain/out.0: Not a directory'
    expect_clean
}
