// An open gang: its reason in full, its parts, and where each member is.

import { workCommands } from "./commands.js";
import { h } from "./dom.js";
import { nodeLink, table } from "./parts.js";
import { inFull } from "./reason.js";
import { count, number } from "./words.js";

const DEAD = ["Unreachable", "NotReady"];
export const STAGES = {
  held: "held at bind",
  claim: "claimed",
  awaiting: "awaiting more nodes",
  preempting: "victims leaving",
  turn: "next in the queue",
};

export const isDegraded = (gang) => gang.reason?.code === "Degraded";

export function gangDetails(gang, data, view) {
  const nodes = new Set(gang.plan.map((place) => place.node));
  const requests = new Set([...gang.plan, ...gang.unplaced].map((each) => each.requests));
  const same = requests.size === 1 && [...requests][0];
  const plan = gang.plan.map((place) => ({ ...place, ailment: ailmentOf(place, gang, view) }));
  plan.sort((a, b) => Boolean(b.ailment) - Boolean(a.ailment));
  const places = {
    Pod: (place) => place.pod ?? h("span", { class: "quiet" }, place.stage === "spare" ? "a replacement" : "any member"),
    Node: (place) => nodeLink(place.node, view),
    Stage: ({ ailment, stage }) => (ailment ? h("span", { class: "mark bad" }, ailment) : (STAGES[stage] ?? stage)),
    Requests: (place) => !same && place.requests,
  };
  const unplaced = {
    Pod: (member) => member.pod,
    Requests: (member) => !same && member.requests,
    // Where the gang has a reason, the scheduler only repeats it.
    "The scheduler says": (member) => !gang.reason && member.schedulerSays,
  };
  const subgroups = {
    Subgroup: (each) => each.name,
    Bound: (each) => `${number(each.bound)} of ${number(each.members)}`,
    Level: (each) => each.level && `${each.level}${each.required ? "" : " (preferred)"}`,
    "Lies in": (each) => each.level && (domainsOf(each) || h("span", { class: "quiet" }, "none yet")),
  };
  const leftOut = `${count(gang.unplaced.length, "member")} without a place`;
  const caption = `${count(plan.length, "place")} on ${count(nodes.size, "node")}`;
  const orders = data.interventions.filter((order) => order.gangs.includes(gang.id));
  return h(
    "div",
    { class: "opened" },
    gang.reason && inFull(gang.reason, view),
    same && !gang.reason?.evidence.lacksRoomFor && h("p", {}, h("b", {}, "Each member"), " ", same),
    gang.spares?.lack && h("p", {}, h("b", {}, "Lacks spares"), " ", gang.spares.lack),
    gang.subgroups &&
      table(view, count(gang.subgroups.length, "subgroup"), subgroups, gang.subgroups, { list: `subgroups ${gang.id}` }),
    gang.unplaced.length > 0 &&
      plan.length > 0 &&
      !(same && gang.reason) && // it would hold only their names
      table(view, leftOut, unplaced, gang.unplaced, { list: `unplaced ${gang.id}` }),
    plan.length
      ? table(view, caption, places, plan, { list: `plan ${gang.id}` })
      : h("p", { class: "quiet" }, "No room is set aside for this gang."),
    workCommands({ namespace: gang.namespace, target: `gang/${gang.name}`, waits: gang.pending > 0, orders }),
  );
}

function ailmentOf({ pod, node, stage }, gang, view) {
  if (!isDegraded(gang) || stage !== "bound") return "";
  if (!view.nodes.has(node)) return "node is gone";
  if (DEAD.includes(view.nodes.get(node).status)) return "node is dead";
  return node === gang.reason.evidence.node && gang.reason.text.includes(`member ${pod} `) ? "does not run" : "";
}

function domainsOf({ domains }) {
  const entries = Object.entries(domains);
  return entries.map(([name, members]) => (name || "no label") + (entries.length > 1 ? ` (${number(members)})` : "")).join(", ");
}
