// A reason in full. Its evidence is drawn by its shape, so that a new key needs no new code here.

import { h } from "./dom.js";
import { chips, nodeLink, table } from "./parts.js";
import { capitalized, clock, duration, number, spaced } from "./words.js";

const IN_THE_TEXT = ["members", "fit", "member", "cause", "exist", "minimum", "bound", "running", "expedited", "notExpedited"];
const NUMBERS = ["resource", "needed", "free", "short", "mostOnOneNode", "unhealthy"];
const SAID_ALREADY = /^:? (is ((degraded|invalid|partly bound): )?)?/;
const MOST_LISTED = 12;

const isObject = (value) => value !== null && typeof value === "object" && !Array.isArray(value);
const isRows = (value) => Array.isArray(value) && value.length > 0 && value.every(isObject);

/** The text without its subject, which the row names already. */
export function headline({ code, text }, subject) {
  const rest = text.startsWith(subject) ? text.slice(subject.length).replace(SAID_ALREADY, "") : text;
  // The row's badge has these codes already.
  return ["Degraded", "Held"].includes(code) ? rest.replace(/^held /, "Held ") : [h("b", {}, code), " ", rest];
}

/** Everything that a search may find in it. */
export function wordsOf(reason) {
  if (!reason) return "";
  const steps = isRows(reason.evidence.funnel) ? reason.evidence.funnel.map((step) => step.text) : [];
  const { expedited } = reason.evidence;
  return [reason.code, reason.text, reason.remedy, expedited && `expedited ${expedited}`, ...steps].join(" ");
}

export function inFull(reason, view) {
  const { evidence } = reason;
  const hasNumbers = "resource" in evidence && "needed" in evidence;
  const hasFunnel = typeof evidence.nodes === "number" && isRows(evidence.funnel);
  const drawnApart = [...IN_THE_TEXT, ...(hasNumbers ? NUMBERS : []), ...("funnel" in evidence ? ["nodes"] : [])];
  const rest = Object.entries(evidence).filter(
    ([key, value]) => !drawnApart.includes(key) && !(hasFunnel && key === "funnel") && plain(value) !== "",
  );
  const isTable = ([key, value]) => isRows(value) && key !== "lacksRoomFor";
  return [
    reason.remedy && h("p", { class: "remedy" }, h("b", {}, "What to do"), " ", withCode(reason.remedy)),
    hasNumbers && numbers(evidence),
    hasFunnel && funnel(evidence.nodes, evidence.funnel),
    chips(rest.filter((entry) => !isTable(entry)).map(([key, value]) => [spaced(key), cell(key, value, view)])),
    rest.filter(isTable).map(([key, rows]) => tableOf(key, rows, view)),
  ];
}

function numbers({ resource, needed, free, short, mostOnOneNode, unhealthy }) {
  const known = (value, words) => value !== undefined && words;
  const each = [
    `${needed} needed`,
    known(free, `${free} free`),
    short !== "0" && known(short, `${short} short`),
    known(mostOnOneNode, `at most ${mostOnOneNode} on one node`),
    known(unhealthy, `${unhealthy} unhealthy`),
  ];
  return h("p", { class: "numbers" }, h("b", {}, `${resource}:`), " ", each.filter(Boolean).join(", "));
}

/** How many nodes each rule in turn takes away. */
function funnel(nodes, steps) {
  let left = nodes;
  const line = (step) => {
    left -= step.nodes;
    const shares = `--left: ${left / nodes}; --taken: ${step.nodes / nodes}`;
    const words = h("span", {}, step.text, " ", h("span", { class: "quiet" }, `(${number(left)}\u00a0left)`));
    return h("li", {}, h("span", { class: "taken" }, `−${number(step.nodes)}`), words, h("i", { style: shares }));
  };
  return h("div", { class: "funnel" }, h("b", {}, `Nodes: ${number(nodes)}`), h("ol", {}, steps.map(line)));
}

function tableOf(key, rows, view) {
  const fields = [...new Set(rows.flatMap(Object.keys))];
  const columns = fields.map((field) => [capitalized(spaced(field)), (row) => cell(field, row[field], view)]);
  return table(view, capitalized(spaced(key)), Object.fromEntries(columns), rows);
}

function cell(key, value, view) {
  if (key === "lacksRoomFor" && isRows(value)) return value.map((row) => `${row.pods} × (${row.each})`).join(", ");
  if (key === "deadNodes") return String(value).split(/(, | and )/).map((piece) => nodeLink(piece, view));
  if (/^starts(By|About)$|(At|Until)$/.test(key) && Date.parse(value)) return clock(value, Date.now());
  if (typeof value === "number" && /^age$|Seconds$/.test(key)) return duration(value);
  return view.nodes.has(value) && /node$/i.test(key) ? nodeLink(value, view) : plain(value);
}

function plain(value) {
  if (value === null || value === undefined) return "";
  if (typeof value === "boolean") return value ? "yes" : "no";
  if (isObject(value)) return Object.entries(value).map(([name, inner]) => `${name}: ${plain(inner)}`).join(", ");
  if (!Array.isArray(value)) return String(value);
  const more = value.length > MOST_LISTED ? ` and ${number(value.length - MOST_LISTED)} more` : "";
  return value.slice(0, MOST_LISTED).map(plain).join(", ") + more;
}

function withCode(text) {
  return text.split("`").map((piece, index) => (index % 2 ? h("code", {}, piece) : piece));
}
