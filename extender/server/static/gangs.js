// The queue, in the order in which gangs get room. The open gang shows its reason in full, and its plan.

import { h } from "./dom.js";
import { count, duration, empty, number, paged } from "./parts.js";

const TONES = { Incomplete: "idle", Queued: "info", PartlyBound: "bad", Started: "good" };
const STAGES = { held: "held at bind", claim: "claimed", preempting: "victims leaving" };

export const keyOf = (gang) => `${gang.namespace}/${gang.name}`;

export function gangList(data, view) {
  if (!data.status) return [];
  if (!data.status.leader) return empty("Only a replica that is scheduling knows the queue.");
  const words = (gang) => `${keyOf(gang)} ${gang.state} ${gang.reason?.code ?? ""}`.toLowerCase();
  const matching = data.gangs.filter((gang) => words(gang).includes(view.gangFilter));
  const [shown, more] = paged(view, "gangs", matching, 25, "gang");
  const isOpen = (gang) => keyOf(gang) === view.gang;
  if (!shown.some(isOpen)) shown.unshift(...matching.filter(isOpen)); // a link can name one far down the queue

  const gone = view.gang && !data.gangs.some(isOpen) && empty(`The gang ${view.gang} has no live members.`);
  if (!shown.length) return gone || empty(data.gangs.length ? "No gang matches." : "There are no gangs.");
  const details = (gang) => isOpen(gang) && data.open && isOpen(data.open) && opened(data.open, view);
  return [
    gone,
    h("ol", {}, shown.map((gang) => h("li", { key: keyOf(gang), class: "gang" }, row(gang, isOpen(gang)), details(gang)))),
    more,
  ];
}

function row(gang, isOpen) {
  const facts = [
    `${number(gang.bound)} of ${gang.minimum === null ? "?" : number(gang.minimum)} bound`,
    gang.held > 0 && `${number(gang.held)} held`,
    gang.priority !== 0 && `priority ${number(gang.priority)}`,
  ];
  return h(
    "button",
    { type: "button", class: "row", "data-gang": keyOf(gang), "aria-expanded": isOpen },
    h("span", { class: "place", title: gang.position ? "Place in the queue" : undefined }, gang.position),
    h("span", { class: "name" }, h("span", { class: "quiet" }, `${gang.namespace}/`), gang.name),
    h("span", { class: "facts quiet" }, facts.filter(Boolean).join(" · ")),
    h("span", { class: "wait" }, gang.waitingSeconds !== null && duration(gang.waitingSeconds)),
    h("span", { class: `badge ${TONES[gang.state] ?? "warn"}` }, gang.state),
    gang.reason && !isOpen && h("span", { class: "reason brief quiet" }, reason(gang)),
  );
}

function reason(gang) {
  const { code, text } = gang.reason;
  const subject = `gang ${keyOf(gang)}: `;
  return [h("b", {}, code), " ", text.startsWith(subject) ? text.slice(subject.length) : text];
}

function opened(gang, view) {
  const evidence = Object.entries(gang.reason?.evidence ?? {}).map(([name, value]) =>
    h("div", {}, h("dt", {}, name.replace(/[A-Z]/g, (letter) => ` ${letter.toLowerCase()}`)), h("dd", {}, plain(value))),
  );
  return h(
    "div",
    { class: "opened" },
    gang.reason && h("p", { class: "reason" }, reason(gang)),
    evidence.length > 0 && h("dl", { class: "evidence" }, evidence),
    gang.reason?.remedy && h("p", {}, h("b", {}, "What to do"), " ", withCode(gang.reason.remedy)),
    gang.plan.length ? plan(gang, view) : h("p", { class: "quiet" }, "No room is set aside for this gang."),
  );
}

function plan(gang, view) {
  const [shown, more] = paged(view, `plan ${keyOf(gang)}`, gang.plan, 16, "place");
  const nodes = new Set(gang.plan.map((place) => place.node));
  const line = (place) =>
    h(
      "tr",
      {},
      h("td", {}, place.pod ?? h("span", { class: "quiet" }, "any member")),
      h("td", {}, place.node),
      h("td", {}, STAGES[place.stage] ?? place.stage),
      h("td", { class: "quiet" }, plain(place.requests)),
    );
  const table = h(
    "table",
    {},
    h("caption", {}, `Plan: ${count(gang.plan.length, "place")} on ${count(nodes.size, "node")}`),
    h("thead", {}, h("tr", {}, ["Pod", "Node", "Stage", "Requests"].map((name) => h("th", { scope: "col" }, name)))),
    h("tbody", {}, shown.map(line)),
  );
  return [table, more];
}

function withCode(text) {
  return text.split("`").map((piece, index) => (index % 2 ? h("code", {}, piece) : piece));
}

function plain(value) {
  if (typeof value === "boolean") return value ? "yes" : "no";
  if (Array.isArray(value)) return value.map(plain).join(", ");
  if (value && typeof value === "object") {
    return Object.entries(value).map(([name, inner]) => `${name} ${plain(inner)}`).join(", ");
  }
  return String(value);
}
