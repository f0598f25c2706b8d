// The claims, and what waits behind them, on one axis of time: how long each still waits, and how long it then runs.

import { MINUTE, axis, keys, part } from "./axis.js";
import { h } from "./dom.js";
import { nameOf } from "./link.js";
import { startsAt } from "./starts.js";
import { count, dotted } from "./words.js";

export const MOST_ROWS = 8;

export function timeline(items) {
  const told = items.filter((item) => item.start);
  if (!told.some(({ start }) => start.claimedNodes > 0)) return [];
  const waitOf = ({ start }) => start.inSeconds ?? Infinity;
  const shown = [...told.filter((item) => item.start.claimedNodes), ...told.filter((item) => !item.start.claimedNodes)]
    .filter((item) => item.start.claimedNodes || waitOf(item) < Infinity)
    .slice(0, MOST_ROWS)
    .sort((a, b) => Math.sign(waitOf(a) - waitOf(b)) || 0);
  const timed = shown.filter((item) => waitOf(item) < Infinity);
  const lastStart = Math.max(10 * MINUTE, ...timed.map(waitOf));
  const lastEnd = Math.max(...timed.map((item) => waitOf(item) + (item.start.runsSeconds ?? Infinity)));
  // A long run must not squeeze the waits, which are what the picture is for.
  const span = Math.max(1.2 * lastStart, Math.min(lastEnd, 2 * lastStart));
  // The service's clock, since the reader's may be wrong.
  const now = timed.length ? Date.parse(timed[0].start.at) - 1000 * waitOf(timed[0]) : null;
  return h(
    "div",
    { key: "timeline", class: "timeline" },
    h("h3", {}, "Claims and starts"),
    axis(now, span),
    h("ol", {}, shown.map((item) => lane(item, span))),
    keys({ reserved: "nodes drain", behind: "waits its turn", used: "runs" }),
  );
}

function lane(item, span) {
  const { claimedNodes, inSeconds, runsSeconds } = item.start;
  const waits = (inSeconds ?? span) / span;
  const runs = Math.min((runsSeconds ?? Infinity) / span, 1 - waits);
  const goesOn = runs < (runsSeconds ?? Infinity) / span;
  const words = dotted(claimedNodes > 0 && `claims ${count(claimedNodes, "node")}`, startsAt(item.start));
  return h(
    "li",
    { key: item.id, "data-name": `lane ${nameOf(item)}` },
    h("p", {}, h("b", {}, nameOf(item)), " ", h("span", { class: "quiet" }, words)),
    h(
      "div",
      { class: "lane" },
      part(claimedNodes ? "reserved" : "behind", waits, inSeconds === null),
      inSeconds !== null && part("used", runs, goesOn),
    ),
  );
}
