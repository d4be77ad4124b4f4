# Bash completion for shardkit's commands. It reads each one's --help, and so cannot fall behind it.

# Sets COMPREPLY to those of the lines on standard input that start with the word.
_shardkit_match() {
    local choice
    while IFS= read -r choice; do
        [[ $choice != "$1"* ]] || COMPREPLY+=("$choice")
    done
}

_shardkit_files() {
    compopt -o filenames 2>/dev/null
    mapfile -t -O "${#COMPREPLY[@]}" COMPREPLY < <(compgen "$2" -- "$1")
}

# Of the CPUs; a reactor has no more shards than that.
_shardkit_numbers() {
    seq 0 $(($(getconf _NPROCESSORS_CONF) - 1))
}

# Completes the last item of a list: _shardkit_list WORD OPTION
_shardkit_list() {
    local before=${1%"${1##*,}"}
    case $2 in
    --class) _shardkit_match "${1##*,}" < <(printf '%s\n' work kernel polling unknown stalls) ;;
    *) _shardkit_match "${1##*,}" < <(_shardkit_numbers) ;;
    esac
    COMPREPLY=("${COMPREPLY[@]/#/$before}")
}

_shardkit() {
    local word=${COMP_WORDS[COMP_CWORD]} previous=${COMP_WORDS[COMP_CWORD - 1]} help argument typed=()
    COMPREPLY=()
    # Bash cuts --name=value into three words.
    [[ $word != = ]] || word=
    [[ $previous != = ]] || previous=${COMP_WORDS[COMP_CWORD - 2]}
    if [[ " ${COMP_WORDS[*]:0:COMP_CWORD} " == *" -- "* ]]; then
        _shardkit_files "$word" "$([[ $previous == -- ]] && echo -c || echo -f)"
        return
    fi
    # The command itself tells which subcommand these words choose. With --help first, it runs nothing.
    for argument in "${COMP_WORDS[@]:1:COMP_CWORD-1}"; do [[ $argument == = ]] || typed+=("$argument"); done
    help=$("${COMP_WORDS[0]}" --help=all "${typed[@]}" 2>/dev/null) || return
    argument=
    [[ ! $previous =~ ^--?[a-zA-Z][a-z-]*$ ]] ||
        argument=$(sed -nE "s/^  ($previous, --[a-z-]+|....$previous) ([A-Z][^ ]*).*/\2/p" <<<"$help")
    [[ $previous != --tls-name ]] || argument=HOST
    case $argument in
    HOST) _shardkit_match "$word" < <(compgen -A hostname) ;;
    SIZE) _shardkit_match "$word" < <(printf '%s\n' 64M 256M 1G 2G) ;;
    SECONDS) _shardkit_match "$word" < <(printf '%s\n' 1 5 30 1m 5m) ;;
    HZ) _shardkit_match "$word" < <(printf '%s\n' 97 499 997 4999) ;;
    # Bash cuts a word at a colon, so this stops before one.
    URL) _shardkit_match "$word" < <(printf '%s\n' http https localhost) ;;
    "NAME|FILE")
        _shardkit_match "$word" < <("${COMP_WORDS[0]}" --runtime "" 2>&1 | sed -E 's/.*use one of (.*), or .*/\1/; s/, /\n/g')
        _shardkit_files "$word" -f
        ;;
    FILE* | BINARY) _shardkit_files "$word" -f ;;
    DIR) _shardkit_files "$word" -d ;;
    # A process chooses its own name, and completing it must not put shell syntax on root's command line.
    NAME) _shardkit_match "$word" < <(grep -shE '^[[:alnum:]_.+-]+$' /proc/[0-9]*/comm | sort -u) ;;
    PID) _shardkit_match "$word" < <(cd /proc && printf '%s\n' [0-9]*) ;;
    LEVEL) _shardkit_match "$word" < <(printf '%s\n' note warning critical never) ;;
    MS) _shardkit_match "$word" < <(printf '%s\n' 10 20 50 100) ;;
    "MS|off") _shardkit_match "$word" < <(printf '%s\n' off 2 5 20) ;;
    "URL|none") _shardkit_match "$word" < <(echo none) ;;
    "LIST|others") _shardkit_match "$word" < <(echo others && _shardkit_numbers) ;;
    LIST | "CPUS|MAP") _shardkit_list "$word" "$previous" ;;
    EVENT) _shardkit_match "$word" < <(printf '%s\n' cycles instructions cache-references cache-misses branches branch-misses \
        cpu-clock task-clock page-faults minor-faults major-faults context-switches cpu-migrations syscalls) ;;
    TID) _shardkit_match "$word" < <(cd /proc && printf '%s\n' [0-9]*/task/* | sed 's|.*/||') ;;
    TIME) _shardkit_match "$word" < <(printf '%s\n' now today yesterday -10m -1h -1d) ;;
    "")
        if [[ $word == -* ]]; then
            _shardkit_match "$word" < <(sed -nE 's/^  (-., |    )(--[a-z-]+).*/\2/p' <<<"$help")
        elif [[ ${help%%$'\n'*} =~ FILE|LOG ]]; then
            _shardkit_files "$word" -f
        else
            _shardkit_match "$word" < <(sed -nE '/^Subcommands/,/^$/ s/^  [a-z]+ ([a-z]+) .*/\1/p' <<<"$help")
        fi
        ;;
    esac
}

complete -F _shardkit shardmap shardprof shardstat shardcheck shardstall
