// The top of the page: whether to believe it, and the totals.

import { CPU, STATES, bar, sum } from "./devices.js";
import { h } from "./dom.js";
import { groupBy } from "./parts.js";
import { UNKNOWN, count, deviceCounts, dotted, duration, number } from "./words.js";

const MOST_CAUSES = 6;
const MOST_NAMESPACES = 5;

/** A tone, a word, and what the reader must know before trusting the rest. */
export function condition({ status, failure, heardAt }, paused) {
  if (failure) {
    const meanwhile = paused ? "" : `Trying again. ${since(heardAt)}`;
    return ["bad", "Unreachable", `Gangway does not answer (${failure}). ${meanwhile}`];
  }
  if (!status) return ["idle", "Connecting"];
  if (!status.synced) {
    return ["bad", "Not synced", "This replica has no current view of the cluster, so it schedules nothing."];
  }
  if (!status.ready) return ["warn", "Not ready", "This replica is not ready."];
  if (!status.leader) {
    return ["warn", "Standby", "This replica does not lead. Only the leader knows the gangs and what is reserved."];
  }
  return status.snapshot ? ["idle", "Snapshot", aboutSnapshot(status.snapshot)] : ["good", "Scheduling"];
}

function aboutSnapshot({ takenAt, driven }) {
  const when = new Date(takenAt).toLocaleString("en-GB", { dateStyle: "medium", timeStyle: "long" });
  const since = driven ? "Calls to the verbs have set it going, so it has moved on." : "Its clock stands still.";
  return `This is no live cluster, but a copy of one as of ${when}. ${since}`;
}

const since = (heardAt) => (heardAt ? `What you see is from ${heardAt.toLocaleTimeString()}.` : "");

export function notices({ status, failure, heardAt }, [tone, word, text], paused) {
  const current = failure ? null : status;
  const overdue = current?.partlyBoundOverdue;
  const warnings = [
    ...(overdue ? [`${count(overdue, "gang")} stayed partly bound past the timeout.`] : []),
    ...(current?.degraded ? [degradedNote(current)] : []),
    ...(current?.warnings ?? []),
    ...(current?.policyNotes ?? []).map((note) => `${note.code}: ${note.text}`),
  ];
  return [
    text && notice(tone, word, text, current?.problems),
    paused && notice("idle", "Paused", since(heardAt)),
    warnings[0] && notice("warn", "Note", "", warnings),
  ];
}

function degradedNote({ degraded, idleDevices }) {
  const idle = deviceCounts(Object.fromEntries(Object.entries(idleDevices).filter(([, amount]) => amount)));
  return `${count(degraded, "gang")} ${degraded === 1 ? "is" : "are"} degraded${idle && `, with ${idle} idle`}.`;
}

function notice(tone, word, text, items = []) {
  const list = items.length > 0 && h("ul", {}, items.map((item) => h("li", {}, item)));
  return h("div", { class: `notice ${tone}` }, h("strong", {}, `${word}. `), text, list);
}

export function identity({ status }) {
  if (!status) return "";
  const size = (amount, noun) => (status.synced ? count(amount, noun) : `${UNKNOWN} ${noun}s`);
  const names = `scheduler ${status.schedulerNames.join(", ")}`;
  return dotted(`v${status.version}`, names, size(status.nodes, "node"), size(status.pods, "pod"));
}

export function summary(data, view) {
  return data.status ? [waitingTotals(data, view), deviceTotals(data, view)] : [];
}

function waitingTotals({ status, gangs, pods }, view) {
  const { Incomplete, Queued, Preempting, Reserved, Committing, PartlyBound, Started } = status.gangs;
  const known = (text) => (view.leads ? text : UNKNOWN);
  const longest = pods.reduce((most, alike) => Math.max(most, alike.waitingSeconds ?? 0), status.longestWaitSeconds);
  const each = figures(
    figure("gangs waiting", known(number(Incomplete + Queued))),
    figure("starting", known(number(Preempting + Reserved + Committing + PartlyBound))),
    figure("started", known(number(Started))),
    figure("pods waiting", known(number(pods.reduce((all, alike) => all + alike.pods, 0)))),
    figure("longest wait", known(longest ? duration(longest) : "none")),
  );
  const byCode = groupBy([...gangs, ...pods].filter((item) => item.reason), (item) => item.reason.code);
  const causes = [...byCode].map(([code, items]) => [code, items.reduce((all, item) => all + (item.pods ?? 1), 0)]);
  const cause = ([code, amount]) =>
    tab({ "data-find": code, "aria-pressed": view.link.find === code }, code, number(amount));
  const commonest = causes.sort((a, b) => b[1] - a[1]).slice(0, MOST_CAUSES);
  const tabs = view.leads && commonest.length > 0 && h("div", { class: "tabs" }, commonest.map(cause));
  return h("div", { class: "card", id: "waiting-totals" }, h("h2", {}, "What waits"), each, tabs, gateNote(status));
}

function gateNote({ gatedNamespaces }) {
  if (!gatedNamespaces?.length) return null;
  const more = gatedNamespaces.length - MOST_NAMESPACES;
  const where = gatedNamespaces.slice(0, MOST_NAMESPACES).join(", ") + (more > 0 ? ` and ${number(more)} more` : "");
  return h("p", { class: "quiet" }, `The queue is long, so new pods in ${where} are gated until their turn.`);
}

function deviceTotals({ status, nodes }, view) {
  const { resource } = view;
  const total = sum(nodes, resource);
  const isKnown = (state) => (["reserved", "kept", "free"].includes(state) ? view.leads : status.synced);
  const state = (name) =>
    figure([h("i", { class: `swatch ${name}` }), name], isKnown(name) ? number(total[name]) : UNKNOWN);
  const choice = (name) => tab({ "data-device": name, "aria-pressed": name === resource }, name);
  return h(
    "div",
    { class: "card", id: "device-totals" },
    h("div", { class: "tabs" }, h("h2", {}, "Room"), view.resources.map(choice)),
    figures(STATES.filter((name) => name !== "kept" || total.kept > 0).map(state)),
    view.leads && resource !== CPU ? roomByModel(nodes, resource) : status.synced && bar(total),
    status.synced && view.resources.length === 1 && h("p", { class: "quiet" }, "No node offers a device."),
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
