#!/usr/bin/env bats
# shardprof top on a terminal: an interactive shell under tmux.
# shellcheck disable=SC2016 # that shell expands what is typed

load ../common
load live

tm() {
    tmux -u -S "$BATS_TEST_TMPDIR/tmux" "$@"
}

press() {
    tm send-keys "$@"
}

enter() {
    press -l "$1"
    press Enter
}

screen() {
    tm capture-pane -p
}

on_screen() {
    screen | grep -aE -- "$1" >/dev/null
}

# Waits for a line that matches each pattern.
shows() {
    for pattern in "$@"; do
        eventually on_screen "$pattern" || { echo "not shown: $pattern" && screen && return 1; }
    done
}

pane_is() {
    [[ $(tm display-message -p "$1") == "$2" ]]
}

# The shell edits no lines and keeps no modes of its own, so the terminal stays as a command leaves it.
open_terminal() {
    spawn tmux -u -S "$BATS_TEST_TMPDIR/tmux" -f /dev/null -D
    TMUX_PID=$PID
    eventually test -S "$BATS_TEST_TMPDIR/tmux"
    tm new-session -d -x 80 -y 24 env TERM=screen LC_ALL=C PS1='$ ' dash -i
    tm pipe-pane "cat >$BATS_TEST_TMPDIR/raw"
    TTY=$(tm display-message -p '#{pane_tty}')
    shows '^\$$'
    MODES=$(stty -g -F "$TTY")
}

is_restored() {
    [[ $(stty -g -F "$TTY") == "$MODES" ]] && pane_is '#{alternate_on} #{cursor_flag} #{keypad_cursor_flag}' '0 1 0'
}

# Types the command, and waits for its first report. Sets TOP_PID.
run_top() {
    enter "clear; $1"
    shows '^>.* [0-9]+\.[0-9] '
    TOP_PID=$(pgrep -nx shardprof)
    pane_is '#{alternate_on} #{cursor_flag} #{keypad_cursor_flag}' '1 0 1'
}

has_ended() {
    ! pgrep -x -r D,R,S,T shardprof >/dev/null
}

ends_with() {
    eventually has_ended
    enter 'echo "status $?"'
    shows "status $1\$"
    is_restored
}

# The shards in the table, from the top.
listed() {
    # shellcheck disable=SC2053 # a pattern
    [[ $(screen | sed -nE 's/^[> ][* ] +([0-9]+) +[0-9]+ +[0-9]+\.[0-9] .*/\1/p' | xargs) == $1 ]]
}

# bats test_tags=tolerant
@test "top shows each shard's load and stalls, and opens its functions, their callers and the help" {
    start_demo --sleep --load 0:stall=300,1:work=100
    open_terminal
    run_top "shardprof top"
    shows "^.. +0 +$CPU0 .* [1-9][0-9]* +[0-9]{3} ms .*!.*!" "^.\* +1 +$CPU1 .*#"
    press 0
    shows '^Shard 0,' 'longest stall: .*\(task\): hash_rows'
    press 1 Enter
    shows '^Shard 1,' '^> +[0-9.]+% +[0-9.]+%  hash_rows <- serve_query' 'Enter callers'
    press Enter
    shows '^Callers of hash_rows on shard 1' '%   serve_query$' '%    run_task$'
    press '?'
    shows '^Keys' 'load was not measured'
    press Escape
    shows '^Callers of'
    press f
    shows 'pegged +shard 1' 'next: '
    press Left Left Left
    shows '^>. +1 '
    press q
    ends_with 0
    run -1 env LC_ALL=C grep -P '[\x80-\xff]' raw
    run_top "LC_ALL=C.UTF-8 shardprof top"
    shows "^.. +1 .*█"
    press q
    ends_with 0
}

# bats test_tags=tolerant
@test "top opens on the requests" {
    start_demo --sleep --requests rate=500,timeout=30
    open_terminal
    run_top "shardprof top"
    shows 'queries a second, 30% time out'
    press f
    shows 'failing-requests'
    press q
    ends_with 0
}

# bats test_tags=tolerant
@test "top sorts and scrolls 256 shards in 80 by 24, and follows the terminal's size" {
    start_demo --shards 256 --sleep --load 200:work=60,17:stall=200
    open_terminal
    run_top "shardprof top"
    shows '^.. +17 .*!' ' 1-12 of 256'
    press s
    eventually listed '200 17 *'
    press s
    shows 'sort:stalls' '^>. +17 '
    press s
    eventually listed "$(echo {0..11})"
    press Down j k NPage
    shows '^>. +12 '
    press End
    eventually listed "$(echo {244..255})"
    press 1 7 7
    shows '^>. +177 ' '^Shard 177,'
    press Home
    tm resize-window -x 132 -y 40
    eventually listed "$(echo {0..27})"
    shows 'KERNEL POLLING .* now$'
    for key in Enter Enter f '?' Left Left Left; do
        tm resize-window -x 2 -y 1
        press "$key"
        tm resize-window -x 20 -y 4
    done
    tm resize-window -x 80 -y 24
    eventually listed "$(echo {0..11})"
    press q
    ends_with 0
}

# bats test_tags=tolerant
@test "top restores the terminal after an interrupt, a fatal signal, an error and --count" {
    start_demo --sleep --shards 1 --load 0:work=100
    open_terminal
    run_top "shardprof top"
    press C-c
    ends_with 0
    for ending in TERM:0 HUP:0 USR1:138; do
        run_top "shardprof top"
        kill -"${ending%:*}" "$TOP_PID"
        ends_with "${ending#*:}"
    done
    run_top 'ulimit -c 0; shardprof top'
    press "C-\\"
    ends_with 131
    enter "clear; shardprof top -s 7"
    shows '^shardprof: .*shard'
    ends_with 2
    run_top "shardprof top --count 3 --fail-on warning"
    ends_with 1
    shows 'hash_rows <- serve_query'
}

# bats test_tags=tolerant
@test "top leaves its last report when the target exits, and ends with its terminal" {
    start_demo --sleep --shards 1 --load 0:work=50
    demo=$PID
    open_terminal
    run_top "shardprof top"
    kill "$demo"
    ends_with 0
    shows '^shardprof: sharddemo .* exited' '^SHARD '
    start_demo --sleep --shards 1
    run_top "trap '' HUP; shardprof top"
    kill -9 "$TMUX_PID"
    eventually has_ended
}

# bats test_tags=tolerant
@test "top gives the terminal to the shell on Ctrl-Z, stays stopped after bg, and takes it back on fg" {
    start_demo --sleep --shards 1 --load 0:work=50
    open_terminal
    run_top "shardprof top"
    press C-z
    shows Stopped
    is_restored
    enter fg
    shows '^>. +0 '
    press '?'
    shows '^Keys'
    press C-z
    shows Stopped
    enter 'clear; bg; wait; jobs'
    shows 'Stopped \(tty output\)'
    is_restored
    enter fg
    shows '^Keys'
    press q
    ends_with 0
}

# bats test_tags=tolerant
@test "a paused top keeps its screen and saves it" {
    start_demo --sleep --load 0:work=40,1:stall=700
    open_terminal
    run_top "shardprof top"
    shows '^.. +1 .*[^ ]{5}$'
    press p w
    shows PAUSED '^saved [0-9.]+ s in top-[0-9-]+\.shardprof$'
    first=$(screen | awk '/^saved/ { print $NF }')
    press 1
    shows '^Shard 1,' 'w save'
    before=$(screen)
    sleep 2.5
    [[ $(screen) == "$before" ]]
    seconds=$(awk '/^>/ { print length($NF) }' <<<"$before")
    press w
    shows '^saved .*-2\.shardprof$'
    exits 0 shardprof report "${first%.*}-2.shardprof" --json
    # The pause is no part of it.
    holds ".seconds == $(shardprof report "$first" --json | jq .seconds)"
    holds ".seconds > $seconds - 0.2 and .shards[0].load_source == \"counter\" and .shards[0].top[0].function == \"hash_rows\"
        and (.shards[1].stalls | map(select(.length_ms > 650)) | length >= 2)"
    press p
    shows '^.. +1 .*[^ ]{8}$'
    press q
    ends_with 0
    shows '^shardprof: saved '
}

# bats test_tags=tolerant
@test "top saves under a name that is free, and says why it cannot" {
    start_demo --sleep --shards 1 --load 0:work=40
    mkdir out && mount -t tmpfs -o size=1m none out
    open_terminal
    run_top "cd out; shardprof top"
    press p w
    shows '^saved'
    first=$(echo out/*)
    echo mine >"$first"
    ln -s elsewhere "${first%.*}-2.shardprof"
    press w
    shows '^saved .*-3\.shardprof$'
    [[ $(<"$first") == mine && ! -e out/elsewhere ]]
    exits 0 shardprof report "${first%.*}-3.shardprof"
    run -1 dd if=/dev/zero of=out/filler
    files=$(ls out)
    press w
    shows '^not saved: ' 'space'
    [[ $(ls out) == "$files" ]]
    press q
    ends_with 0
    umount -l out
}

# bats test_tags=tolerant
@test "a name with control codes is spelled out on top's screen" {
    spawn bash -c 'printf "\e]2;x\a\xc2\x9b\xc3\xa9" >/proc/$$/comm; while :; do :; done'
    target=$PID
    open_terminal
    run_top "shardprof top -p $target"
    shows '^\\x1b]2;x\\x07\\xc2\\x9b\\xc3\\xa9 \(pid' "^>. +$target \\\\x1b]2;x\\\\x07 "
    press q
    ends_with 0
    run_top "LC_ALL=C.UTF-8 shardprof top -p $target --count 2"
    shows '^\\x1b]2;x\\x07\\xc2\\x9bé \(pid'
    ends_with 0
    run -1 env LC_ALL=C grep -P '\x1b]|\x07|\x9b' raw
}

# bats test_tags=tolerant
@test "top appends plain reports where it cannot draw, and with --json" {
    start_demo --sleep --shards 1 --load 0:work=100
    open_terminal
    for command in {TERM=unheard-of,TERM=dumb,"env -u TERM"}" shardprof top --count 1" 'shardprof top --count 1 & wait $!'; do
        enter "$command"
        shows '^warning +pegged'
        ends_with 0
        press -R
    done
    enter "shardprof top --count 1 --json"
    eventually grep -q '^{.*"pegged"' raw
    ends_with 0
    run -1 grep $'\033' raw
}

@test "top answers keys while the target does not answer, and draws without a keyboard" {
    start_demo --sleep --shards 1
    demo=$PID
    open_terminal
    run_top "shardprof top </dev/null"
    shows 'Ctrl-C quits'
    press C-c
    ends_with 0
    kill -STOP "$demo"
    enter "clear; shardprof top"
    shows 'measuring the first second'
    press '?'
    shows '^Keys'
    on_screen 'measuring the first second'
    press q
    ends_with 0
}
