#!/usr/bin/env bats
# Drives the HTML page in a real browser, over WebDriver on loopback.

load ../common
load live

# driver METHOD PATH [JSON]: prints the reply's value.
driver() {
    curl -sS --fail-with-body --noproxy '*' -m 120 -X "$1" -d "${3:-{\}}" "http://127.0.0.1:9515/session${SESSION:+/$SESSION}$2" | jq -c .value
}

open_page() {
    spawn env HOME="$PWD" chromedriver --port=9515
    eventually grep -q "started successfully" "$LOG"
    SESSION=$(driver POST "" '{"capabilities": {"alwaysMatch": {"goog:chromeOptions": {"args": ["--headless", "--no-sandbox", "--disable-gpu",
        "--disable-background-networking", "--disable-component-update", "--window-size=1300,900", "--user-data-dir='"$PWD"'/browser"]}}}}' | jq -r .sessionId)
    driver POST /url "{\"url\": \"file://$PWD/$1\"}"
}

# Prints the value of a JavaScript expression.
value_of() {
    driver POST /execute/sync "$(jq -n --arg code "return $1" '{script: $code, args: []}')" | jq -r .
}

element() {
    driver POST /element "$(jq -n --arg css "$1" '{using: "css selector", value: $css}')" | jq -r '.[]'
}

click() {
    driver POST "/element/$(element "$1")/click"
}

shown_samples() {
    value_of 'parseInt(document.getElementById("status").textContent)'
}

@test "the page zooms, searches, switches polling and filters by time" {
    [[ -z ${SHARDKIT_SANITIZED:-} ]] || skip "the page is the same as the plain build's"
    recording=$TOP/tests/data/release-1/demo.shardprof
    shardprof report "$recording" -o page.html >/dev/null
    count() { shardprof report "$recording" -o part.folded "$@" >/dev/null && awk '{ sum += $NF } END { print sum }' part.folded; }
    open_page page.html
    [[ $(shown_samples) == "$(count --class work,kernel,unknown)" ]]
    click '#polling'
    [[ $(shown_samples) == "$(count)" ]]

    width='document.querySelector("#flame div[title^=serve_query]").style.width'
    [[ $(value_of "$width") != 100% ]]
    click '#flame div[title^=serve_query]'
    [[ $(value_of "$width") == 100% && $(value_of 'document.querySelectorAll("#flame div[title^=read_entropy]").length') == 0 ]]
    click '#reset'

    driver POST "/element/$(element '#search')/value" '{"text": "HASH_r"}'
    [[ $(value_of '[...document.querySelectorAll(".match")].map(box => box.textContent).join()') == hash_rows ]]

    # From the first shard's row at the start, to just short of half way.
    read -r left top middle < <(value_of '(box => [box.left + 2, box.top + 3, box.left + box.width * 0.497].map(Math.round).join(" "))(document.getElementById("heat").getBoundingClientRect())')
    driver POST /actions '{"actions": [{"type": "pointer", "id": "mouse", "actions": [{"type": "pointerMove", "x": '"$left"', "y": '"$top"'}, {"type": "pointerDown", "button": 0},
        {"type": "pointerMove", "x": '"$middle"', "y": '"$top"'}, {"type": "pointerUp", "button": 0}]}]}'
    difference=$(($(shown_samples) - $(count -s 0 --to 1.5)))
    ((difference > -10 && difference < 10))
    [[ $(value_of 'performance.getEntriesByType("resource").length') == 0 ]]
    driver DELETE ""
}

@test "a function named like markup stays text" {
    [[ -z ${SHARDKIT_SANITIZED:-} ]] || skip "the page is the same as the plain build's"
    name='</script><img onerror=window.hacked=1 src=x>'
    printf '%s;main;%s 10\n' "$name" "$name" >evil.folded
    shardprof report evil.folded -o evil.html >/dev/null
    open_page evil.html
    [[ $(value_of 'document.querySelector("#flame div:last-child").title.split("\n")[0]') == "$name" ]]
    [[ $(value_of 'document.getElementById("labels").textContent') == "$name" ]]
    [[ $(value_of '[document.images.length, window.hacked].join()') == "0," ]]
    driver DELETE ""
}
