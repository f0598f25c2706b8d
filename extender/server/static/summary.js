// The totals: what waits, and where there is room.

import { CPU, STATES, bar, sum } from "./devices.js";
import { h } from "./dom.js";
import { DONE } from "./interventions.js";
import { groupBy } from "./parts.js";
import { UNKNOWN, count, dated, duration, number, someOf } from "./words.js";

const MOST_CAUSES = 6;
const MOST_NAMESPACES = 5;

export function summary(data, view) {
  return data.status ? [waitingTotals(data, view), deviceTotals(data, view)] : [];
}

function waitingTotals({ status, gangs, pods, interventions }, view) {
  const { Incomplete, Queued, Preempting, Reserved, Committing, PartlyBound, Started } = status.gangs;
  const known = (text) => (view.leads ? text : UNKNOWN);
  const longest = pods.reduce((most, alike) => Math.max(most, alike.waitingSeconds ?? 0), status.longestWaitSeconds);
  const each = figures(
    figure("gangs waiting", known(number(Incomplete + Queued))),
    figure("starting", known(number(Preempting + Reserved + Committing + PartlyBound))),
    figure("started", known(number(Started))),
    figure("lone pods waiting", known(number(pods.reduce((all, alike) => all + alike.pods, 0)))),
    figure("longest wait", known(longest ? duration(longest) : "none")),
  );
  const byCode = groupBy([...gangs, ...pods].filter((item) => item.reason), (item) => item.reason.code);
  const causes = [...byCode].map(([code, items]) => [code, items.reduce((all, item) => all + (item.pods ?? 1), 0)]);
  const cause = ([code, amount]) =>
    tab({ "data-find": code, "aria-pressed": view.link.find === code }, code, number(amount));
  const commonest = causes.sort((a, b) => b[1] - a[1]).slice(0, MOST_CAUSES);
  const tabs = view.leads && commonest.length > 0 && h("div", { class: "tabs" }, commonest.map(cause));
  const notes = [pointers(ordersNote(interventions)), gateNote(status)];
  return h("div", { class: "card", id: "waiting-totals" }, h("h2", {}, "What waits"), each, tabs, notes);
}

const pointer = (action, text) => h("button", { type: "button", class: "link", ...action }, text);

/** A line of links to what lies further down. */
function pointers(...links) {
  return links.some(Boolean) && h("p", { class: "pointers" }, links);
}

function ordersNote(orders) {
  const words = [...groupBy(orders, (order) => order.action)].map(([action, its]) =>
    its.length > 1 ? `${number(its.length)} ${DONE[action]}` : `${its[0].of} is ${DONE[action]}`,
  );
  return orders.length > 0 && pointer({ "data-section": "interventions" }, words.join(", "));
}

function bookingNote(calendar) {
  const booked = calendar.filter((entry) => entry.kind !== "claim" && entry.phase !== "Ended");
  if (!booked.length) return null;
  const [{ kind, phase, start }] = booked;
  const when = phase === "Active" || !start ? "now" : `from ${dated(start)}`;
  const more = booked.length > 1 ? `, and ${number(booked.length - 1)} more` : "";
  return pointer({ "data-section": "calendar" }, `${kind} ${when}${more}`);
}

function suspectsNote(nodes) {
  const suspects = nodes.filter((node) => node.suspect).length;
  return suspects > 0 && pointer({ "data-only": "suspect" }, count(suspects, "suspect node"));
}

function gateNote({ gatedNamespaces }) {
  if (!gatedNamespaces?.length) return null;
  const where = someOf(gatedNamespaces, MOST_NAMESPACES);
  return h("p", { class: "quiet" }, `The queue is long, so new pods in ${where} are gated until their turn.`);
}

function deviceTotals({ status, nodes, calendar }, view) {
  const { resource } = view;
  const total = sum(nodes, resource);
  const isKnown = (state) => (["reserved", "kept", "free"].includes(state) ? view.leads : status.synced);
  const state = (name) =>
    figure([h("i", { class: `swatch ${name}` }), name], isKnown(name) ? number(total[name]) : UNKNOWN);
  // The other devices' room is told too, so that none of it hides behind a tab.
  const free = (name) => view.leads && ![resource, CPU].includes(name) && `${number(sum(nodes, name).free)} free`;
  const choice = (name) => tab({ "data-device": name, "aria-pressed": name === resource }, name, free(name));
  return h(
    "div",
    { class: "card", id: "device-totals" },
    h("div", { class: "tabs" }, h("h2", {}, "Room"), view.resources.map(choice)),
    figures(STATES.filter((name) => name !== "kept" || total.kept > 0).map(state)),
    view.leads && resource !== CPU ? roomByModel(nodes, resource) : status.synced && bar(total),
    status.synced && view.resources.length === 1 && h("p", { class: "quiet" }, "No node offers a device."),
    pointers(suspectsNote(nodes), bookingNote(calendar)),
  );
}

/** Free devices are of use by the model, and by how they lie together. */
function roomByModel(nodes, resource) {
  const models = groupBy(nodes.filter((node) => node.devices[resource]), (node) => node.models[resource] ?? "");
  const line = ([model, itsNodes]) => {
    const total = sum(itsNodes, resource);
    const together = total.whole
      ? h("b", {}, `${count(total.whole, "node")} wholly free`)
      : total.free > 0 && `at most ${number(total.most)} on a node`;
    const name = model || (models.size > 1 ? "Unknown model" : count(itsNodes.length, "node"));
    const room = h("span", { class: "quiet" }, `${number(total.free)} free`, together && [", ", together]);
    return h("li", { key: model }, h("span", {}, name), bar(total), room);
  };
  return h("ul", { class: "models" }, [...models].sort((a, b) => b[1].length - a[1].length).map(line));
}

function tab(attributes, label, amount) {
  return h("button", { type: "button", key: label, ...attributes }, label, amount && [" ", h("b", {}, amount)]);
}

function figures(...each) {
  return h("dl", { class: "figures" }, each);
}

function figure(label, value) {
  return h("div", {}, h("dt", {}, label), h("dd", {}, value));
}
