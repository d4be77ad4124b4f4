// Small parts of the page. All text from the target goes in through textContent or an attribute, never as markup.

/** @type {(parent: HTMLElement, tag: string, text?: string, className?: string) => any} */
function add(parent, tag, text = "", className = "") {
  return parent.appendChild(Object.assign(document.createElement(tag), { textContent: text, className }));
}

/** A link to a change of the view, which can be copied or opened in a tab too.
 * @type {(parent: HTMLElement, text: string, change: Partial<View>) => HTMLAnchorElement} */
function addLink(parent, text, change) {
  const link = add(parent, "a", text);
  link.onfocus = link.onpointerenter = () => (link.href = addressOf({ ...view, ...change }));
  link.href = addressOf({ ...view, ...change });
  link.draggable = false;
  link.onclick = (/** @type {MouseEvent} */ event) => {
    if (event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    go(change);
  };
  return link;
}

/** @type {(parent: HTMLElement, label: string, text: string) => HTMLElement} */
function addCopyButton(parent, label, text) {
  const button = add(parent, "button", label);
  button.onclick = () => {
    // A page that is served over plain HTTP has no navigator.clipboard.
    const onCopy = (/** @type {ClipboardEvent} */ event) => {
      event.clipboardData?.setData("text/plain", text);
      event.preventDefault();
    };
    document.addEventListener("copy", onCopy);
    button.textContent = document.execCommand("copy") ? "Copied" : "Cannot copy";
    document.removeEventListener("copy", onCopy);
  };
  button.onblur = () => (button.textContent = label);
  return button;
}

/** Each entry is a colour's name and its label. @type {(parent: HTMLElement, entries: string[][]) => void} */
function addLegend(parent, entries) {
  for (const [colour, label] of entries) {
    const entry = add(parent, "span");
    add(entry, "i").style.background = `var(--${colour})`;
    entry.append(label);
  }
}

/** Makes a long list of links one stop for Tab, within which the arrow keys move. @type {(list: HTMLElement) => void} */
function moveByArrows(list) {
  const links = [...list.querySelectorAll("a")];
  links.forEach((link, index) => (link.tabIndex = index ? -1 : 0));
  list.onkeydown = (event) => {
    const step = { ArrowUp: -1, ArrowDown: 1 }[event.key];
    if (!step) return;
    event.preventDefault();
    links[links.findIndex((link) => link === document.activeElement) + step]?.focus();
  };
}

/** Wraps a function so that it runs again only for another key.
 * @type {<T>(keyOf: () => unknown, work: () => T) => () => T} */
function whenChanged(keyOf, work) {
  /** @type {?{key: string, result: any}} */
  let last = null;
  return () => {
    const key = JSON.stringify(keyOf());
    if (last?.key !== key) last = { key, result: work() };
    return last.result;
  };
}
