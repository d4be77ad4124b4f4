# What all bats tests share.
# shellcheck disable=SC2154 # bats's `run` sets status, output and stderr

bats_require_minimum_version 1.5.0
TOP=$(realpath "$BATS_TEST_DIRNAME/../..")
PATH=${SHARDKIT_BUILD:=$TOP/build}/bin:$SHARDKIT_BUILD/tests:$PATH

# Runs a command that must end with this status, and keeps its two streams apart: exits STATUS COMMAND...
exits() {
    run --separate-stderr "-$1" "${@:2}"
}

# The command must exit with 2, print nothing, and give one line that holds the text: refuses TEXT COMMAND...
refuses() {
    exits 2 "${@:2}"
    [[ -z $output && ${#stderr_lines[@]} == 1 && $stderr == *"$1"* ]]
}

# The last command's JSON must make the jq filter true.
holds() {
    # jq 1.6 succeeds on empty input.
    [[ -n $output ]] || return
    jq -e "def near(\$to; \$by): . != null and (. - \$to | fabs) <= \$by;
           def finding(\$id): first(.findings[] | select(.id == \$id)) // null;
           def warnings: [.findings[] | select(.severity != \"note\") | .id] | unique;
           $1" <<<"$output" >/dev/null
}

needs_corpus() {
    [[ -n ${SHARDKIT_CORPUS:-} ]] || skip "SHARDKIT_CORPUS does not name the public data files"
}
