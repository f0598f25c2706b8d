// Small pieces that several views share.

import { h } from "./dom.js";
import { count } from "./words.js";

export function qualified({ namespace, name }) {
  return [h("span", { class: "quiet" }, `${namespace}/`), h("wbr", {}), name];
}

export function groupBy(items, keyOf) {
  const groups = new Map();
  for (const item of items) {
    const key = keyOf(item);
    if (!groups.has(key)) groups.set(key, []);
    groups.get(key).push(item);
  }
  return groups;
}

export function empty(text) {
  return h("p", { class: "empty" }, text);
}

/** What a link asked for is not there. */
export function missing(text) {
  return h("p", { class: "empty missing" }, text);
}

export function nodeLink(name, view) {
  if (!view.nodes.has(name)) return name;
  return h("button", { type: "button", class: "link", "data-show-node": name, title: name }, view.shortName(name));
}

/** The start of a long list with whatever `mustShow`, and a button for more. `view.shown` counts its presses. */
export function paged(view, list, items, size, noun, mustShow = () => false) {
  const most = size * 2 ** (view.shown.get(list) ?? 0);
  const shown = items.filter((item, index) => index < most || mustShow(item));
  const rest = items.length - shown.length;
  const label = rest > 0 && `Show more (${count(rest, noun)} not shown)`;
  return [shown, label && h("button", { type: "button", class: "more", "data-more": list }, label)];
}

/**
 * `columns` maps each heading to a row's cell. Empty columns are left out. Where it is narrow, rows are stacked.
 * Rows that are given as an array stay together, and count as one `noun`.
 */
export function table(view, caption, columns, rows, { list = caption, size = 10, noun = "row" } = {}) {
  const [groups, more] = paged(view, list, rows, size, noun);
  const shown = groups.flat();
  const used = Object.entries(columns).filter(([, cell]) => shown.some(cell));
  const cells = (row) => used.map(([name, cell]) => h("td", { "data-label": name }, cell(row)));
  const line = (row) => h("tr", { tabindex: -1 }, cells(row));
  const head = h("tr", {}, used.map(([name]) => h("th", { scope: "col", "data-label": name }, name)));
  const whole = h("table", {}, h("caption", {}, caption), h("thead", {}, head), h("tbody", {}, shown.map(line)));
  return h("div", { class: "table" }, whole, more);
}

export function teamLink(name) {
  return h("button", { type: "button", class: "link", "data-team": name, title: "Show its work" }, name);
}

export function chips(pairs) {
  const chip = ([name, value]) => h("div", {}, h("dt", {}, name), " ", h("dd", {}, value));
  return pairs.length > 0 && h("dl", { class: "chips" }, pairs.map(chip));
}
