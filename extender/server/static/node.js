// Who is on a node, and for whom room is kept there.

import { nodeCommands } from "./commands.js";
import { card } from "./devices.js";
import { h } from "./dom.js";
import { STAGES } from "./gang.js";
import { chips, qualified, table } from "./parts.js";
import { deviceCounts } from "./resources.js";
import { count, dated, dotted, duration, lastPart, period, spaced } from "./words.js";

export function nodeDetails(node, view) {
  const gangLink = ({ gang: { id, name } }) =>
    view.gangIds.has(id) ? h("button", { type: "button", class: "link", "data-show-gang": id }, name) : name;
  const podName = (pod) => h("span", { title: pod.requests }, pod.name ? qualified(pod) : "any member");
  const takes = (pod) => (Object.keys(pod.devices).length ? h("b", {}, deviceCounts(pod.devices)) : pod.requests);
  // Most pods are named after their owner, which need not be said twice.
  const ownerOf = ({ owner, name }) => (owner && name.startsWith(`${lastPart(owner)}-`) ? owner.split("/")[0] : owner);
  const residents = {
    Pod: (pod) => [podName(pod), pod.terminating && [" ", h("span", { class: "mark warn" }, "terminating")]],
    Uses: takes,
    "Part of": (pod) => (pod.gang ? ["gang ", gangLink(pod)] : ownerOf(pod)),
    Age: (pod) => pod.ageSeconds !== null && duration(pod.ageSeconds),
  };
  const slots = {
    Pod: podName,
    Needs: takes,
    "Part of": residents["Part of"],
    Stage: (slot) => STAGES[slot.stage] ?? slot.stage,
  };
  const bookings = {
    Name: ({ reservation }) => (reservation.end ? reservation.name : "announced by the node"),
    For: ({ reservation }) => reservation.teams.join(", ") || "maintenance",
    "Set aside": (slot) => (slot.reservation.teams.length ? takes(slot) : "the whole node"),
    When: ({ reservation }) => period(reservation),
  };
  const holder = ({ part, pods, claim }) => `${Math.round(100 * part)}% ${pods.join(", ") || `claim ${claim}`}`;
  const cards = { Card: (each) => each.name, Used: card, Shares: (each) => dotted(...each.shares.map(holder)) };
  const incidents = {
    Cause: (each) => spaced(each.cause),
    When: (each) => (each.at ? dated(each.at) : "now"),
    Evidence: (each) => each.message,
  };
  const verdict = node.suspect ? "Suspect, so it is used last" : "Earlier incidents, which large gangs remember";
  const [booked, held] = [true, false].map((wanted) => node.slots.filter((slot) => "reservation" in slot === wanted));
  const facts = [
    ...node.resources.map(({ resource, used, allocatable }) => [resource, `${used} of ${allocatable} used`]),
    ...node.taints.map((taint) => ["taint", taint]),
  ];
  const about = dotted(spaced(node.status), ...new Set(Object.values(node.models)), ...Object.values(node.topology));
  return h(
    "li",
    { key: "the open node", class: "opened node-details" },
    h("p", {}, h("b", {}, node.name), " ", h("span", { class: "quiet" }, about)),
    node.incidents && table(view, verdict, incidents, node.incidents, { list: `incidents ${node.name}` }),
    node.residents.length
      ? table(view, count(node.residents.length, "pod"), residents, node.residents, { list: `on ${node.name}` })
      : h("p", { class: "quiet" }, "No pod is on this node."),
    node.cards && table(view, count(node.cards.length, "card"), cards, node.cards, { list: `cards ${node.name}` }),
    held.length > 0 && table(view, "Room set aside", slots, held, { list: `slots ${node.name}` }),
    booked.length > 0 && table(view, "Reservations and maintenance", bookings, booked, { list: `booked ${node.name}` }),
    chips(facts),
    nodeCommands(node),
  );
}
