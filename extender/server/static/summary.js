// The top of the page: whether to believe it, and the totals.

import { h } from "./dom.js";
import { DEVICE_STATES, bar, count, duration, number, sumDevices } from "./parts.js";

/** A tone, a word, and what the reader must know before trusting the rest. */
export function condition({ status, failure, heardAt }, paused) {
  const since = heardAt && `What you see is from ${heardAt.toLocaleTimeString()}.`;
  if (paused) return ["idle", "Paused", since];
  if (failure) return ["bad", "Unreachable", `Gangway does not answer (${failure}). Trying again. ${since ?? ""}`];
  if (!status) return ["idle", "Connecting"];
  if (!status.synced) {
    return ["bad", "Not synced", "This replica has no current view of the cluster, so it schedules nothing."];
  }
  if (!status.ready) return ["warn", "Not ready", "This replica is not ready."];
  if (!status.leader) {
    return ["warn", "Standby", "This replica does not lead. Only the leader knows the gangs and what is reserved."];
  }
  return ["good", "Scheduling"];
}

export function notices({ status, failure }, [tone, word, text]) {
  const current = failure ? null : status;
  const overdue = current?.partlyBoundOverdue;
  const warnings = [
    ...(overdue ? [`${count(overdue, "gang")} stayed partly bound past the timeout.`] : []),
    ...(current?.warnings ?? []),
    ...(current?.policyNotes ?? []).map((note) => `${note.code}: ${note.text}`),
  ];
  return [text && notice(tone, word, text, current?.problems ?? []), warnings[0] && notice("warn", "Note", "", warnings)];
}

function notice(tone, word, text, items) {
  const list = items.length > 0 && h("ul", {}, items.map((item) => h("li", {}, item)));
  return h("div", { class: `notice ${tone}` }, h("strong", {}, `${word}. `), text, list);
}

export function identity({ status }) {
  if (!status) return "";
  const size = [count(status.nodes, "node"), count(status.pods, "pod")];
  return [`v${status.version}`, `scheduler ${status.schedulerNames.join(", ")}`, ...size].join("  ·  ");
}

export function summary({ status, nodes }, view) {
  if (!status) return [];
  const { Incomplete, Queued, Preempting, Reserved, Committing, PartlyBound, Started } = status.gangs;
  const known = (text) => (status.leader ? text : "–");
  const gangs = figures(
    figure("gangs waiting", known(number(Incomplete + Queued))),
    figure("starting", known(number(Preempting + Reserved + Committing + PartlyBound))),
    figure("started", known(number(Started))),
    figure("longest wait", known(duration(status.longestWaitSeconds))),
  );
  return [h("div", { class: "card" }, gangs), view.resource && deviceTotals(nodes, view.resource)];
}

function deviceTotals(nodes, resource) {
  const total = sumDevices(nodes.filter((node) => node.devices[resource]), resource);
  const each = DEVICE_STATES.map((state) => figure([h("i", { class: `swatch ${state}` }), state], number(total[state])));
  return h("div", { class: "card", id: "device-totals" }, figures(each), bar(total));
}

function figures(...each) {
  return h("dl", { class: "figures" }, each);
}

function figure(label, value) {
  return h("div", {}, h("dt", {}, label), h("dd", {}, value));
}
