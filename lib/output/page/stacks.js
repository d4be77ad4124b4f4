// Which stacks the view holds, and how much each weighs. Nothing here draws.

/**
 * @typedef {object} Selection
 * @property {Float64Array} weights by stack: milliseconds where the unit is time, and else samples
 * @property {number[]} shown the stacks with any weight
 * @property {number[]} hidden those left out as polling
 * @property {number} samples
 * @property {number} blocked milliseconds
 */

/** @type {(stall: Stall) => boolean} */
function stallIsInView(stall) {
  const [first, last] = view.slots ?? [-Infinity, Infinity];
  return stall.start_ms < (last + 1) * slotMs && stall.start_ms + stall.length_ms > first * slotMs;
}

/** Longest first. */
const stallsInView = whenChanged(
  () => [view.rows, view.slots],
  () => {
    const rows = new Set(view.rows);
    return allStalls.filter((stall) => rows.has(stall.row) && stallIsInView(stall));
  },
);

const showsStalls = () => view.stall !== null || view.onlyStalls;

/** @type {(selection: Selection) => void} */
function weighStalls({ weights }) {
  for (const { stacks } of view.stall === null ? stallsInView() : [allStalls[view.stall]])
    for (let i = 0; i < stacks.length; i += 2) weights[stacks[i]] += stacks[i + 1];
}

/** @type {(selection: Selection) => void} */
function weighCells(selection) {
  const [first, last] = view.slots ?? [0, slotCount];
  const sampleWeights = new Float64Array(shards.length);
  // A sample still shows where the kernel's counter missed the little time that it took.
  for (const row of view.rows) sampleWeights[row] = data.unit === "time" ? data.rows[row].sample_ms || 1000 / (data.report.frequency ?? 1000) : 1;
  const isChosen = (/** @type {number[]} */ cell) => sampleWeights[cell[0]] > 0 && cell[1] >= first && cell[1] <= last;
  for (const cell of data.cells) {
    if (!isChosen(cell)) continue;
    selection.weights[cell[2]] += cell[3] * sampleWeights[cell[0]];
    if (view.polling || data.stacks[cell[2]][0] !== POLLING) selection.samples += cell[3];
  }
  for (const [, , stack, microseconds] of data.blocked.filter(isChosen)) {
    selection.weights[stack] += microseconds / 1000;
    selection.blocked += microseconds / 1000;
  }
}

const selectionKey = () => [view.rows, view.slots, view.stall, view.polling, view.onlyStalls];

const selected = whenChanged(selectionKey, () => {
  /** @type {Selection} */
  const selection = { weights: new Float64Array(data.stacks.length), shown: [], hidden: [], samples: 0, blocked: 0 };
  (showsStalls() ? weighStalls : weighCells)(selection);
  // A stall in a poller is no idle time.
  const withPolling = view.polling || showsStalls();
  selection.weights.forEach((weight, stack) => {
    if (weight) (withPolling || data.stacks[stack][0] !== POLLING ? selection.shown : selection.hidden).push(stack);
  });
  return selection;
});

/** @type {(stacks: number[]) => number} */
function weightOf(stacks) {
  const { weights } = selected();
  return stacks.reduce((total, stack) => total + weights[stack], 0);
}

/** As much of the zoom's path as these stacks have, and the stacks below it. */
const zoomed = whenChanged(
  () => [selectionKey(), view.zoom],
  () => {
    let stacks = selected().shown;
    /** @type {number[]} */
    const path = [];
    for (const name of view.zoom) {
      const below = stacks.filter((stack) => data.stacks[stack][path.length + 1] === name);
      if (!below.length) break;
      path.push(name);
      stacks = below;
    }
    return { path, stacks };
  },
);

/** By name. A label leaves out template arguments, so both spellings are searched. */
const matchingNames = whenChanged(
  () => view.search,
  () => {
    const wanted = view.search.trim().toLowerCase();
    return data.names.map(([brief, full]) => wanted !== "" && (brief.toLowerCase().includes(wanted) || full.toLowerCase().includes(wanted)));
  },
);

/** @type {(stacks: number[]) => number[]} */
function matching(stacks) {
  const matches = matchingNames();
  return stacks.filter((stack) => data.stacks[stack].some((name, index) => index > 0 && matches[name]));
}
