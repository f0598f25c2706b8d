// All room that is set aside, on one axis of time: reservations, maintenance and claims.
// It spans days where the timeline of starts spans minutes, so each has an axis of its own.

import { HOUR, axis, keys, part } from "./axis.js";
import { calendarCommands } from "./commands.js";
import { h } from "./dom.js";
import { nodeLink, paged } from "./parts.js";
import { deviceCounts } from "./resources.js";
import { matchesWork, teamsOf } from "./search.js";
import { MOST_ROWS } from "./timeline.js";
import { count, dated, dotted, number, period, zoneName } from "./words.js";

const MOST_NAMED = 4;
const BARS = { reservation: "booked", maintenance: "closed", claim: "used" };

const isClaim = (entry) => entry.kind === "claim";

function whose(entry, view) {
  if (!isClaim(entry)) return { namespaces: entry.teams, teams: entry.teams.flatMap((each) => teamsOf(each, view)) };
  return { namespaces: [entry.name.split(/[ /]/)[1]], teams: [entry.team] };
}

export function calendar({ calendar: entries, status }, view) {
  const held = entries.filter((entry) => (isClaim(entry) ? entry.nodes.length || entry.paused : entry.phase !== "Ended"));
  // The timeline of starts already draws a few claims that drain.
  if (held.length <= MOST_ROWS && held.every((entry) => isClaim(entry) && !entry.paused)) return [];
  const now = Date.parse(status.now); // the service's clock, since the reader's may be wrong
  const secondsTo = (time) => (time ? Math.max(0, (Date.parse(time) - now) / 1000) : Infinity);
  const found = held
    .filter((entry) => matchesWork(view, whose(entry, view), entry.kind, entry.name, entry.teams, entry.nodes, entry.reason, entry.kept))
    .map((entry) => ({ ...entry, from: entry.phase === "Active" ? 0 : secondsTo(entry.start), to: secondsTo(entry.end) }))
    .sort((a, b) => Math.sign(a.from - b.from) || 0);
  if (!found.length) return [];
  const [shown, more] = paged(view, "calendar", found, MOST_ROWS, "row");
  const latest = (key) => Math.max(0, ...shown.map((entry) => entry[key]).filter(Number.isFinite));
  // One that lasts for months must not squeeze the starts of the others.
  const span = Math.max(HOUR, 1.2 * latest("from"), Math.min(1.05 * latest("to"), 3 * latest("from") || Infinity));
  return h(
    "div",
    { key: "calendar", id: "calendar", class: "timeline calendar" },
    h("h3", {}, "Calendar ", h("span", { class: "quiet" }, `times in ${zoneName()}`)),
    axis(now, span),
    h("ol", {}, shown.map((entry) => lane(entry, span, view))),
    more,
    keys({ behind: "open to work that ends in time", booked: "for teams", closed: "maintenance", used: "claimant runs" }),
    calendarCommands(shown),
  );
}

function lane(entry, span, view) {
  const { kind, name, from, to, nodes, kept } = entry;
  const [before, until] = [from, to].map((seconds) => Math.min(seconds / span, 1));
  const room = [nodes.length > 0 && count(nodes.length, "node"), deviceCounts(entry.devices)];
  const facts = isClaim(entry) ? [claimTime(entry), ...room] : [period(entry), forWhom(entry), ...room, entry.reason];
  const mark = entry.paused ? ["warn", "paused"] : { "at risk": ["warn", "at risk"], no: ["bad", "cannot be kept"] }[kept];
  return h(
    "li",
    { key: `${entry.source} ${kind} ${name}`, "data-name": `${kind} ${name}`, tabindex: -1 },
    h(
      "p",
      {},
      h("b", {}, title(entry, view)),
      mark && [" ", h("span", { class: `mark ${mark[0]}` }, mark[1])],
      " ",
      h("span", { class: "quiet" }, dotted(...facts)),
    ),
    h(
      "div",
      { class: "lane" },
      from > 0 && part("behind", before, from === Infinity),
      from < Infinity && kept !== "no" && part(BARS[kind], until - before, to > span),
    ),
    inTheWay(entry, view),
  );
}

/** What nodes announce has no name of its own, so it goes by theirs. */
function title({ kind, name, source, nodes }, view) {
  if (source !== "node" || !nodes.length) return kind === "claim" ? `claim of ${name}` : `${kind} ${name}`;
  return [`${kind} of `, nodeLink(nodes[0], view), nodes.length > 1 && ` and ${number(nodes.length - 1)} more`];
}

function claimTime({ start, promised, paused }) {
  if (paused) return "its team's waiting has idled too much today";
  return start ? `starts ${promised ? "by" : "about"} ${dated(start)}` : "no start time";
}

function forWhom({ teams, source }) {
  return teams.length ? `for ${teams.join(", ")}` : source === "node" && "announced by its nodes";
}

function inTheWay(entry, view) {
  const pods = isClaim(entry)
    ? entry.withoutEnd
    : entry.inTheWay.map((pod) => [`${pod.namespace}/${pod.name} on `, nodeLink(pod.node, view)]);
  const rest = (entry.inTheWayCount ?? pods.length) - Math.min(pods.length, MOST_NAMED);
  const named = pods.slice(0, MOST_NAMED).map((pod, index) => [index > 0 && ", ", pod]);
  const lead = isClaim(entry) ? "Without a known end: " : "In the way: ";
  return [
    entry.message && h("p", {}, entry.message),
    pods.length > 0 && h("p", { class: "quiet" }, lead, named, rest > 0 && ` and ${number(rest)} more`),
  ];
}
