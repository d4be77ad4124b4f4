# Drives Chromium over WebDriver on loopback, as a user would: with the pointer and the keys.

# driver METHOD PATH [JSON [FILTER]]: prints the reply's value, or what the jq filter makes of it.
driver() {
    curl -sS --fail-with-body --noproxy '*' -m 120 -X "$1" -d "${3:-{\}}" "http://127.0.0.1:9515/session${SESSION:+/$SESSION}$2" |
        jq -cr ".value | ${4:-.}"
    return "${PIPESTATUS[0]}"
}

# Prints a text as a JSON string. jq would take longer to start than the browser takes to answer.
quoted() {
    local text=${1//\\/\\\\}
    text=${text//\"/\\\"}
    echo "\"${text//$'\n'/\\n}\""
}

# One browser serves all tests of a file. Its zone is 5:30 ahead of UTC.
start_browser() {
    HOME=$BATS_FILE_TMPDIR TZ=Asia/Kolkata chromedriver --port=9515 >"$BATS_FILE_TMPDIR/log" 2>&1 3>&- &
    DRIVER=$!
    eventually grep -qs "started successfully" "$BATS_FILE_TMPDIR/log"
    SESSION=$(driver POST "" '{"capabilities": {"alwaysMatch": {"goog:loggingPrefs": {"browser": "ALL"}, "goog:chromeOptions": {"args": ["--headless",
        "--no-sandbox", "--disable-gpu", "--disable-background-networking", "--disable-component-update", "--disable-smooth-scrolling",
        "--window-size=1300,900", "--user-data-dir='"$BATS_FILE_TMPDIR"'/browser"]}}}}' .sessionId)
    export SESSION
}

stop_browser() {
    [[ -z ${SESSION:-} ]] || driver DELETE ""
    [[ -z ${DRIVER:-} ]] || kill "$DRIVER"
}

# Each test gets a new tab, and so its own history and screen.
open_page() {
    if [[ -z ${TAB:-} ]]; then
        TAB=$(driver POST /window/new '{"type": "tab"}' .handle)
        driver DELETE /window
        driver POST /window "{\"handle\": \"$TAB\"}"
    fi
    driver POST /url "{\"url\": \"file://$PWD/$1\"}"
}

# The page must have asked for nothing. A request that its policy refused is in the console, as is any exception.
close_page() {
    is 0 'performance.getEntriesByType("resource").length'
    diff <(echo '[]') <(driver POST /se/log '{"type": "browser"}' 'map(select(.source != "rendering" and (.message | startswith("chrome:") | not)))')
}

# Prints the value of a JavaScript expression, in which one(CSS) and all(CSS) find elements.
value_of() {
    driver POST /execute/sync \
        "{\"args\": [], \"script\": $(quoted "const all = css => [...document.querySelectorAll(css)], one = css => all(css)[0]; return $1")}"
}

# is PATTERN EXPRESSION
is() {
    local value
    value=$(value_of "$2")
    # shellcheck disable=SC2053 # it is a pattern
    [[ $value == $1 ]] || ! echo "$2 is '$value', not '$1'"
}

# shows CSS PATTERN: the visible text of all such elements, joined by "|", with white space as single blanks.
shows() {
    is "$2" "all('$1').filter(found => found.checkVisibility()).map(found => found.innerText.trim().replace(/\\s+/g, ' ')).join('|')"
}

element() {
    driver POST /element "{\"using\": \"css selector\", \"value\": $(quoted "$1")}" '.[]'
}

click() {
    driver POST "/element/$(element "$1")/click"
}

# type_into CSS TEXT
type_into() {
    driver POST "/element/$(element "$1")/value" "$(jq -n --arg text "$2" '{text: ("\ue009a\ue000" + $text)}')"
}

press() {
    driver POST /actions "$(jq -n '{actions: [{type: "key", id: "keys", actions: [$ARGS.positional[] |
        {Tab: "\ue004", Enter: "\ue007", Escape: "\ue00c", Up: "\ue013", Right: "\ue014", Down: "\ue015"}[.] as $value |
        {type: ("keyDown", "keyUp"), $value}]}]}' --args "$@")"
}

# Each step is "down", "up", or "CSS@FRACTION" to move that far across an element.
pointer() {
    local step steps=()
    for step; do
        case $step in
        down | up) steps+=("{\"type\": \"pointer${step^}\", \"button\": 0}") ;;
        *) steps+=("$(value_of "(box => JSON.stringify({type: 'pointerMove', x: Math.round(box.left + box.width * ${step#*@}),
            y: Math.round(box.top + box.height / 2)}))(one('${step%@*}').getBoundingClientRect())")") ;;
        esac
    done
    driver POST /actions "$(jq -s '{actions: [{type: "pointer", id: "mouse", actions: .}]}' <<<"${steps[*]}")"
}

# Prints what the clipboard holds, by pasting it.
clipboard() {
    value_of 'void Object.assign(document.body.appendChild(document.createElement("textarea")), {id: "pasted"})' >/dev/null
    driver POST "/element/$(element '#pasted')/value" '{"text": "\ue009v"}' >/dev/null
    value_of '(area => (area.remove(), area.value))(one("#pasted"))'
}
