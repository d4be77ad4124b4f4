// The table of each function's own and total time, within the zoom.

const FUNCTIONS_LISTED = 40;
const COLUMNS = [["self", "Self"], ["total", "Total"], ["name", "Function"]];

/** @typedef {{name: string, names: number[], self: number, total: number, depth: number, lastStack: number}} FunctionTime */

/** The instances of a template are one function here. */
const functionTimes = whenChanged(
  () => [selectionKey(), view.zoom],
  () => {
    const { weights } = selected();
    /** @type {Map<string, FunctionTime>} */
    const byBrief = new Map();
    const byName = data.names.map(([brief], name) => {
      const entry = byBrief.get(brief) ?? { name: brief, names: [], self: 0, total: 0, depth: 0, lastStack: -1 };
      byBrief.set(brief, entry);
      entry.names.push(name);
      return entry;
    });
    const firstWord = Math.max(1, zoomed().path.length);
    for (const stack of zoomed().stacks) {
      const words = data.stacks[stack];
      for (let i = firstWord; i < words.length; i++) {
        const entry = byName[words[i]];
        // A recursive function counts once.
        if (entry.lastStack !== stack) entry.total += weights[stack];
        if (i === words.length - 1) entry.self += weights[stack];
        entry.depth = Math.max(entry.depth, i);
        entry.lastStack = stack;
      }
    }
    return [...byBrief.values()].filter(({ total }) => total > 0);
  },
);

/** Of functions that tie, the deepest says most. @type {Record<string, (a: FunctionTime, b: FunctionTime) => number>} */
const FUNCTION_ORDERS = {
  self: (a, b) => b.self - a.self || b.total - a.total || b.depth - a.depth,
  total: (a, b) => b.total - a.total || b.self - a.self || b.depth - a.depth,
  name: (a, b) => Number(a.name > b.name) - Number(a.name < b.name),
};

function buildFunctions() {
  for (const [column, label] of COLUMNS)
    add(add(byId("functions").tHead.rows[0], "th"), "button", label).onclick = () => go({ sort: view.sort === column ? `-${column}` : column });
}

function drawFunctions() {
  const table = byId("functions");
  const body = table.tBodies[0];
  const column = view.sort.replace("-", "");
  const direction = column === view.sort ? 1 : -1;
  const whole = weightOf(zoomed().stacks);
  const matches = matchingNames();
  const isMatch = (/** @type {FunctionTime} */ entry) => entry.names.some((name) => matches[name]);
  const all = [...functionTimes()].sort((a, b) => direction * FUNCTION_ORDERS[column](a, b));
  const listed = new Set([...all.slice(0, FUNCTIONS_LISTED), ...all.filter(isMatch).slice(0, FUNCTIONS_LISTED)]);
  const focused = body.contains(document.activeElement) ? document.activeElement?.textContent : null;
  COLUMNS.forEach(([key], index) => {
    table.tHead.rows[0].cells[index].ariaSort = key !== column ? null : (key === "name") === direction > 0 ? "ascending" : "descending";
  });
  table.hidden = !all.length;
  body.replaceChildren();
  for (const entry of listed) {
    const line = add(body, "tr", "", isMatch(entry) ? "match" : "");
    for (const weight of [entry.self, entry.total]) add(line, "td", percentText(weight, whole)).title = weightText(weight);
    const link = addLink(add(line, "td"), entry.name, { search: view.search === entry.name ? "" : entry.name });
    link.title = data.names[entry.names[0]][1];
    if (entry.name === focused) link.focus({ preventScroll: true });
  }
  if (all.length > listed.size) add(add(body, "tr"), "td", `and ${all.length - listed.size} more; search finds them`, "quiet").colSpan = COLUMNS.length;
  moveByArrows(body);
}
