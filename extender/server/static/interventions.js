// What administrators have held or expedited, whether or not any of it waits.

import { command, resume } from "./commands.js";
import { h } from "./dom.js";
import { paged } from "./parts.js";
import { matchesWork, teamsOf } from "./search.js";
import { count, dated, dotted } from "./words.js";

export const DONE = { Hold: "held", Expedite: "expedited" };

export function orderMark({ action }) {
  return [" ", h("span", { class: `mark ${action === "Hold" ? "warn" : "info"}` }, DONE[action])];
}

export function interventions(data, view) {
  const isFound = ({ namespace, of, action, reason }) =>
    matchesWork(view, { namespaces: [namespace], teams: teamsOf(namespace, view) }, namespace, of, DONE[action], reason);
  const found = data.interventions.filter(isFound);
  const [shown, more] = paged(view, "interventions", found, 5, "row");
  const attributes = { key: "interventions", id: "interventions" };
  return found.length > 0 && h("div", attributes, h("h3", {}, "Held and expedited"), h("ol", {}, shown.map(line)), more);
}

function line(order) {
  const { namespace, name, of, action, reason, until, waitingPods, runningPods } = order;
  const facts = dotted(
    until ? `until ${dated(until)}` : "until it is resumed",
    waitingPods ? `${count(waitingPods, "pod")} waiting` : "nothing waits",
    runningPods > 0 && `${count(runningPods, "pod")} running`,
  );
  return h(
    "li",
    { key: `${namespace}/${name}`, class: "item order", tabindex: -1 },
    h(
      "p",
      {},
      h("b", {}, of),
      of !== `team/${namespace}` && ` in ${namespace}`,
      orderMark(order),
      " ",
      reason && h("q", {}, reason),
    ),
    h("p", { class: "quiet" }, facts),
    command(resume(order)),
  );
}
