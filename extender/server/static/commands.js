// The page changes nothing. For each action it shows the command, ready for a POSIX shell.

import { h } from "./dom.js";

const HOSTNAME = "kubernetes.io/hostname";

const quoted = (word) => (/^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", `'"'"'`)}'`);

/** A tag for templates: each value becomes one word of the command, whatever it holds. */
const sh = (pieces, ...values) => String.raw({ raw: pieces }, ...values.map(quoted));

/** One click selects all of it. A line breaks between its words, and not after the dashes of a flag. */
export function command(text) {
  return h("code", { class: "command" }, text.split(" ").map((word, at) => [at > 0 && " ", h("span", {}, word)]));
}

function listed(pairs) {
  const line = ([purpose, text]) => [h("dt", {}, purpose), h("dd", {}, command(text))];
  return h("dl", { class: "commands" }, pairs.filter(Boolean).map(line));
}

const folded = (pairs) => h("details", {}, h("summary", { class: "quiet" }, "Commands"), listed(pairs));

export function resume({ of, namespace }) {
  return of === `team/${namespace}` ? sh`gangway resume ${of}` : sh`gangway resume ${of} -n ${namespace}`;
}

/** `target` is KIND/NAME, and `orders` are those in force about it. */
export function workCommands({ namespace, target, asked = target, waits, orders }) {
  const has = (action) => orders.some((order) => order.action === action);
  const isFree = waits && !has("Hold");
  return listed([
    ["Explain", sh`gangway why ${asked} -n ${namespace}`],
    ["History", sh`gangway history ${target} -n ${namespace}`],
    isFree && ["Hold", sh`gangway hold ${target} -n ${namespace}`],
    isFree && !has("Expedite") && ["Expedite", sh`gangway expedite ${target} -n ${namespace}`],
    ...orders.map((order) => [order.action === "Hold" ? "End the hold" : "End the expedite", resume(order)]),
  ]);
}

export function nodeCommands({ name, labels, taints, incidents }) {
  const isCordoned = taints.some((taint) => taint.startsWith("node.kubernetes.io/unschedulable"));
  const selector = HOSTNAME in labels && `${HOSTNAME}=${labels[HOSTNAME]}`;
  return folded([
    ["Describe", sh`kubectl describe node ${name}`],
    isCordoned ? ["Uncordon", sh`kubectl uncordon ${name}`] : ["Cordon", sh`kubectl cordon ${name}`],
    selector && ["Maintain", sh`gangway reserve ${name} --from +2h --for 4h -l ${selector} --maintenance`],
    incidents && ["Incidents", "kubectl get nodeincidents"],
  ]);
}

export function calendarCommands(entries) {
  const cancel = ({ name }) => ["Cancel", sh`kubectl delete reservations.gangway.dev ${name}`];
  return folded([["List", "gangway reservations"], ...entries.filter((each) => each.source === "Reservation").map(cancel)]);
}

export function teamCommands(resource) {
  return folded([
    ["List", "gangway quotas"],
    ["Hold", "gangway hold team/NAMESPACE --for 4h"],
    ["Expedite", "gangway expedite team/NAMESPACE --for 4h"],
    ["Reserve", sh`gangway reserve NAME --from +2h --for 1d --team NAMESPACE --amount ${`${resource}=8`}`],
  ]);
}

export const usageCommands = () => folded([["Export", "gangway usage --by team,day -o csv"]]);
