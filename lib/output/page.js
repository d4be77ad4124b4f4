// Draws the page. All text from the target goes in through textContent or an attribute, never as markup.
"use strict";

/**
 * @typedef {object} PageData
 * @property {any} report what shardprof --json prints
 * @property {number} unix_time
 * @property {number} slots how many parts the window is cut into; 0 when the samples have no times
 * @property {[string, string][]} names each short and in full
 * @property {number[][]} stacks a state's index, then names from the leaf to the root
 * @property {[number, number, number, number][]} cells row, slot, stack and count
 */

/** @typedef {{name: number, count: number, states: number[], children: Map<number, Frame>}} Frame */

const STATES = ["work", "kernel", "polling", "unknown", "waiting", "throttled", "blocked", "sleeping"];
const POLLING = STATES.indexOf("polling");
const FRAME_HEIGHT = 18;
const NARROWEST_FRAME = 0.001;

/** @type {(id: string) => any} */
const byId = (id) => document.getElementById(id);

/** @type {PageData} */
const data = JSON.parse(byId("data").textContent);
const shards = data.report.shards;
const slots = Math.max(data.slots, 1);
const everything = () => ({ rows: [0, shards.length - 1], slots: [0, slots - 1] });
const view = { selection: everything(), zoom: /** @type {number[]} */ ([]) };

/** @type {(parent: HTMLElement, tag: string, text?: string, className?: string) => HTMLElement} */
function add(parent, tag, text = "", className = "") {
  return parent.appendChild(Object.assign(document.createElement(tag), { textContent: text, className }));
}

/** @type {(value: number, range: number[]) => boolean} */
const within = (value, range) => value >= range[0] && value <= range[1];

/** @type {(shard: any) => string} */
const labelOf = (shard) => (shard.shard === null ? shard.name : `shard ${shard.shard}`);

function drawVerdict() {
  const { name, pid, seconds, frequency, event, findings, remarks, time_basis: basis } = data.report;
  document.title = byId("title").textContent = `${name ?? "profile"}${pid ? ` (pid ${pid})` : ""}`;
  byId("subtitle").textContent = [
    data.unix_time && `${new Date(data.unix_time * 1000).toISOString().slice(0, 19).replace("T", " ")} UTC`,
    seconds && `${seconds} s`,
    event ? `samples of ${event}` : frequency && `${frequency} Hz`,
    basis === "samples" && "bars are shares of samples, not of time",
  ].filter(Boolean).join(", ");
  for (const finding of findings) {
    const box = add(byId("findings"), "div", "", `finding ${finding.severity}`);
    add(box, "b", `${finding.severity} ${finding.id}: `);
    add(box, "span", finding.message);
    add(box, "div", `next: ${finding.advice}`, "quiet");
  }
  for (const line of findings.length ? remarks : ["No findings.", ...remarks]) add(byId("findings"), "div", line, "finding");
}

function drawLedger() {
  const height = Math.max(4, Math.min(24, Math.floor(520 / shards.length)));
  const labelEvery = height >= 13 ? 1 : 2 ** Math.ceil(Math.log2(14 / height));
  byId("shards").style.setProperty("--row", `${height}px`);
  byId("heat").style.height = `${height * shards.length}px`;
  for (const state of STATES) {
    const entry = add(byId("legend"), "span");
    add(entry, "i").style.background = `var(--${state})`;
    entry.append(state);
  }
  shards.forEach((/** @type {any} */ shard, /** @type {number} */ row) => {
    const load = shard.load === null ? "" : `  load ${shard.load.toFixed(0)}%`;
    const label = add(byId("labels"), "div", row % labelEvery ? "" : labelOf(shard) + (labelEvery > 1 ? "" : load));
    const bar = add(byId("bars"), "div", shard.time || labelEvery > 1 ? "" : "not profiled", "quiet");
    const shown = STATES.filter((state) => shard.time?.[state] > 0);
    for (const state of shown) add(bar, "span").style.cssText = `width: ${shard.time[state]}%; background: var(--${state})`;
    bar.title = [labelOf(shard) + load, ...shown.map((state) => `${state} ${shard.time[state].toFixed(1)}%`)].join("\n");
    label.onclick = bar.onclick = () => select({ rows: [row, row], slots: view.selection.slots });
  });
  if (data.slots) for (const part of [0, 0.25, 0.5, 0.75, 1]) add(byId("axis"), "span", `${(data.report.seconds * part).toFixed(1)} s`);
}

function drawHeat() {
  const canvas = Object.assign(byId("heat"), { width: slots, height: shards.length });
  const busy = new Float64Array(slots * shards.length);
  for (const [row, slot, stack, count] of data.cells) if (data.stacks[stack][0] !== POLLING) busy[row * slots + slot] += count;
  const { seconds, frequency, event } = data.report;
  const full = frequency && seconds && !event ? (frequency * seconds) / slots : busy.reduce((a, b) => Math.max(a, b), 1);
  const pen = canvas.getContext("2d");
  busy.forEach((count, index) => {
    const [row, slot] = [Math.floor(index / slots), index % slots];
    const chosen = within(row, view.selection.rows) && within(slot, view.selection.slots);
    const heat = Math.min(1, count / full);
    pen.fillStyle = chosen ? `hsl(${40 - 30 * heat} 90% ${97 - 55 * heat}%)` : `hsl(0 0% ${88 - 25 * heat}%)`;
    pen.fillRect(slot, row, 1, 1);
  });
  [...byId("bars").children].forEach((bar, row) => bar.classList.toggle("left-out", !within(row, view.selection.rows)));
}

/** @type {(name: number) => Frame} */
const newFrame = (name) => ({ name, count: 0, states: [0, 0, 0, 0], children: new Map() });

/** @type {(matches: boolean[]) => {root: Frame, matching: number}} */
function buildTree(matches) {
  const counts = new Float64Array(data.stacks.length);
  for (const [row, slot, stack, count] of data.cells)
    if (within(row, view.selection.rows) && within(slot, view.selection.slots)) counts[stack] += count;
  const root = newFrame(-1);
  let matching = 0;
  data.stacks.forEach(([state, ...names], stack) => {
    const count = state === POLLING && !byId("polling").checked ? 0 : counts[stack];
    if (names.some((name) => matches[name])) matching += count;
    for (let frame = root; count; ) {
      frame.count += count;
      frame.states[state] += count;
      const name = names.pop();
      if (name === undefined) break;
      if (!frame.children.has(name)) frame.children.set(name, newFrame(name));
      frame = /** @type {Frame} */ (frame.children.get(name));
    }
  });
  return { root, matching };
}

function drawFlame() {
  const wanted = byId("search").value.toLowerCase();
  const matches = data.names.map(([, full]) => wanted !== "" && full.toLowerCase().includes(wanted));
  const { root, matching } = buildTree(matches);
  const flame = byId("flame");
  const percent = (/** @type {number} */ count) => `${((100 * count) / (root.count || 1)).toFixed(1)}%`;
  let deepest = 0;
  /** @type {(frame: Frame, path: number[], left: number, width: number) => void} */
  function draw(frame, path, left, width) {
    const [brief, full] = data.names[frame.name] ?? ["all", "all"];
    const zoomed = frame.children.get(view.zoom[path.length]);
    const state = STATES[frame.states.indexOf(Math.max(...frame.states))];
    const box = add(flame, "div", brief, matches[frame.name] ? "match" : zoomed ? "above" : "");
    box.style.cssText = `left: ${100 * left}%; width: ${100 * width}%; top: ${path.length * FRAME_HEIGHT}px; background: var(--${state})`;
    box.title = `${full}\n${frame.count} samples, ${percent(frame.count)}, mostly ${state}`;
    box.onclick = () => {
      view.zoom = path;
      drawFlame();
    };
    deepest = Math.max(deepest, path.length);
    for (const child of zoomed ? [zoomed] : [...frame.children.values()].sort((a, b) => b.count - a.count)) {
      const share = zoomed ? width : (width * child.count) / frame.count;
      if (share >= NARROWEST_FRAME) draw(child, [...path, child.name], left, share);
      left += share;
    }
  }
  flame.replaceChildren();
  if (root.count) draw(root, [], 0, 1);
  flame.style.height = `${(deepest + 1) * FRAME_HEIGHT}px`;
  const { rows, slots: [first, last] } = view.selection;
  const time = (/** @type {number} */ slot) => ((data.report.seconds * slot) / slots).toFixed(2);
  byId("status").textContent = [
    `${root.count} samples`,
    rows[0] === rows[1] ? labelOf(shards[rows[0]]) : `${labelOf(shards[rows[0]])} to ${labelOf(shards[rows[1]])}`,
    data.slots && `${time(first)} to ${time(last + 1)} s`,
    wanted && `${percent(matching)} match`,
  ].filter(Boolean).join(", ");
}

/** @type {(selection: {rows: number[], slots: number[]}) => void} */
function select(selection) {
  view.selection = selection;
  drawHeat();
  drawFlame();
}

/** @type {(event: PointerEvent) => number[]} */
function cellAt(event) {
  const box = byId("heat").getBoundingClientRect();
  const index = (/** @type {number} */ part, /** @type {number} */ count) => Math.max(0, Math.min(count - 1, Math.floor(part * count)));
  return [index((event.clientY - box.top) / box.height, shards.length), index((event.clientX - box.left) / box.width, slots)];
}

byId("heat").onpointerdown = (/** @type {PointerEvent} */ down) => {
  const heat = byId("heat");
  const start = cellAt(down);
  heat.setPointerCapture(down.pointerId);
  heat.onpointermove = heat.onpointerup = (/** @type {PointerEvent} */ event) => {
    const [rows, chosen] = cellAt(event).map((end, axis) => [Math.min(start[axis], end), Math.max(start[axis], end)]);
    view.selection = { rows, slots: chosen };
    drawHeat();
    if (event.type !== "pointerup") return;
    heat.onpointermove = heat.onpointerup = null;
    drawFlame();
  };
};
byId("search").oninput = byId("polling").onchange = drawFlame;
byId("reset").onclick = () => {
  view.zoom = [];
  byId("search").value = "";
  select(everything());
};

drawVerdict();
if (shards.length) {
  drawLedger();
  select(everything());
}
