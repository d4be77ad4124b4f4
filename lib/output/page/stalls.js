// The longest stalls in the view, and the chosen one's cause and stack.

const STALLS_LISTED = 100;

/** @type {Record<string, string>} */
const CAUSE_PHRASES = {
  task: "it was running one task",
  flood: "it was running many tasks without polling",
  poller: "it was in a poller or a timer's callback",
  kernel: "it was in the kernel",
  fault: "it was taking page faults",
  blocked: "it was asleep within a task",
  starved: "it was waiting for its CPU",
  throttled: "a CPU quota held it back",
  steal: "the hypervisor had its CPU",
  unknown: "nothing was seen of it",
};

/** @type {(stall: Stall) => string} */
const stallSentence = (stall) =>
  `${rowLabel(stall.row)} stalled for ${stall.ongoing ? "at least " : ""}${durationText(stall.length_ms)} at ${momentText(stall.start_ms)}.`;

/** @type {(stall: Stall) => string} */
function stallCauseText({ cause, detail, function: blamed }) {
  const how = detail ? `, ${cause === "starved" ? "behind" : "in"} ${detail}` : "";
  return `Cause ${cause}: ${CAUSE_PHRASES[cause] ?? cause}${how}${blamed ? `, under ${blamed}` : ""}.`;
}

const drawStallList = whenChanged(
  () => [view.rows, view.slots],
  () => {
    const list = byId("stall-list");
    const stalls = stallsInView();
    const rows = view.rows.map((row) => data.rows[row]);
    const dropped = sum(rows.map((row) => (row.stall_count ?? 0) - row.stalls.length));
    byId("stall-count").textContent = [
      stalls.length ? `${stalls.length} here, longest first` : rows.some((row) => row.stall_count !== null) ? "none here" : "n/a: no heartbeat here",
      stalls.length > STALLS_LISTED && `${STALLS_LISTED} are listed`,
      dropped && `the page leaves out ${dropped} shorter ones`,
    ].filter(Boolean).join("; ");
    list.replaceChildren();
    for (const stall of stalls.slice(0, STALLS_LISTED)) {
      const link = addLink(list, "", selecting({ stall: stall.id }));
      link.dataset.stall = String(stall.id);
      for (const text of [durationText(stall.length_ms), rowLabel(stall.row), clockText(stall.start_ms), stall.cause, stall.function ?? stall.detail ?? ""])
        add(link, "span", text);
    }
    moveByArrows(list);
  },
);

/** Until one is chosen, the longest stands in. */
const describedStall = () => (view.stall === null ? stallsInView().at(0) : allStalls[view.stall]);

const drawStallDetails = whenChanged(
  () => [view.stall, describedStall()?.id],
  () => {
    const box = byId("stall");
    box.replaceChildren();
    box.classList.toggle("chosen", view.stall !== null);
    const stall = describedStall();
    box.hidden = !stall;
    if (!stall) return;
    const heading = add(box, "div", "", "heading");
    add(heading, "b", `${view.stall === null ? "The longest: " : ""}${stallSentence(stall)}`);
    add(box, "div", stallCauseText(stall));
    const stack = stall.stack ?? stall.stacks.at(-2);
    if (stack === undefined) return void add(box, "div", "No stack was seen within it.", "quiet");
    const names = data.stacks[stack].slice(1);
    addCopyButton(heading, "Copy stack", stackText(names));
    const lines = add(box, "pre");
    for (const [brief] of names.reverse().map((name) => data.names[name])) add(lines, brief === stall.function ? "b" : "span", `${brief}\n`);
  },
);

function drawStalls() {
  drawStallList();
  drawStallDetails();
  for (const link of byId("stall-list").children) link.classList.toggle("chosen", link.dataset.stall === String(view.stall));
}
