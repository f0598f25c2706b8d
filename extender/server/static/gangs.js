// Degraded gangs, then why things wait: gangs in the order in which they get room, and single pods. Then what runs.

import { calendar } from "./calendar.js";
import { h } from "./dom.js";
import { nameOf } from "./link.js";
import { empty, matches, missing, nodeLink, paged, qualified, table } from "./parts.js";
import { headline, inFull, wordsOf } from "./reason.js";
import { timeline } from "./timeline.js";
import { count, deviceCounts, dotted, duration, number, startsAt } from "./words.js";

const TONES = { Incomplete: "idle", Queued: "info", PartlyBound: "bad", Started: "good" };
export const STAGES = {
  held: "held at bind",
  claim: "claimed",
  awaiting: "awaiting more nodes",
  preempting: "victims leaving",
  turn: "next in the queue",
};

const isDegraded = (gang) => gang.reason?.code === "Degraded";
const waits = (gang) => !isDegraded(gang) && (gang.state !== "Started" || gang.reason !== null || gang.pending > 0);

export function queue(data, view) {
  if (!data.status) return [];
  if (!data.status.leader) return empty("Only a replica that is scheduling knows the queue.");
  const { link } = view;
  const isOpen = (item) => item.id === (view.gang?.id ?? link.pods);
  const isFound = (item) =>
    matches(link.find, nameOf(item), item.state ?? "Pending", item.names, wordsOf(item.reason), item.schedulerSays);
  const [gangs, pods] = [data.gangs, data.pods].map((items) => items.filter((item) => isOpen(item) || isFound(item)));
  const podCount = pods.reduce((all, alike) => all + alike.pods, 0);
  const section = (title, items, size, noun, draw, total = items.length) => {
    const [shown, more] = paged(view, title, items, size, noun, isOpen);
    const heading = h("h3", {}, title, " ", h("span", { class: "quiet" }, number(total)));
    const rows = shown.map((item) => draw(item, isOpen(item), data, view));
    return items.length > 0 && h("div", { key: title }, heading, h("ol", {}, rows), more);
  };
  const nothing = data.gangs.length || data.pods.length ? "Nothing matches." : "There are no gangs, and no pod waits.";
  return [
    link.gang && !view.gang && missing(`There is no such gang: ${link.gang}. It may have ended.`),
    section("Gangs that are degraded", gangs.filter(isDegraded), 10, "gang", gangItem),
    calendar(data, view),
    timeline([...gangs, ...pods]),
    section("Gangs that wait or are starting", gangs.filter(waits), 25, "gang", gangItem),
    section("Pods that wait outside gangs", pods, 10, "row", podsItem, podCount),
    section("Gangs that run", gangs.filter((gang) => !waits(gang) && !isDegraded(gang)), 10, "gang", gangItem),
    !gangs.length && !pods.length && empty(nothing),
  ];
}

function row(attributes, item, { place, facts, badge, why }) {
  const wait = item.waitingSeconds !== null && duration(item.waitingSeconds);
  const priority = item.priority !== 0 && `priority\u00a0${number(item.priority)}`;
  return h(
    "button",
    { type: "button", class: "row", ...attributes },
    h("span", { class: "place", title: place ? "Place in the queue" : undefined }, place),
    h("span", { class: "name" }, qualified(item)),
    h("span", { class: "state" }, h("span", { class: "wait" }, wait), badge),
    h("span", { class: "facts quiet" }, dotted(...facts, priority, item.start?.at && startsAt(item.start))),
    why && h("span", { class: "reason" }, why),
  );
}

function gangItem(gang, isOpen, data, view) {
  const facts = [
    `${number(gang.bound)} of ${gang.minimum === null ? "?" : number(gang.minimum)} bound`,
    ...(gang.roles ?? []).map((role) => `${role.name} ${number(role.bound)} of ${number(role.minimum)}`),
    gang.held > 0 && `${number(gang.held)} held`,
    gang.spares && `${number(gang.spares.ready.length)} of ${count(gang.spares.wanted, "spare")} ready`,
    deviceCounts(gang.devices),
    gang.evicted && `evicted ${duration(gang.evicted.secondsAgo)} ago ${gang.evicted.why}`,
    view.sharedNames.has(nameOf(gang)) && `declared by ${gang.dialect}`,
  ];
  const pending = gang.pending > 0 && [h("b", {}, `${count(gang.pending, "member")} pending`), " beyond its minimum"];
  const heading = row({ "data-gang": gang.id, "aria-expanded": isOpen }, gang, {
    place: gang.position,
    facts,
    badge: h("span", { class: `badge ${isDegraded(gang) ? "bad" : (TONES[gang.state] ?? "warn")}` }, gang.state),
    why: gang.reason ? headline(gang.reason, `gang ${nameOf(gang)}`) : gang.state === "Started" && pending,
  });
  const details = isOpen && data.gang?.id === gang.id && gangDetails(data.gang, view);
  return h("li", { key: gang.id, class: "item gang", "data-name": nameOf(gang) }, heading, details);
}

function gangDetails(gang, view) {
  const nodes = new Set(gang.plan.map((place) => place.node));
  const requests = new Set([...gang.plan, ...gang.unplaced].map((each) => each.requests));
  const same = requests.size === 1 && [...requests][0];
  const places = {
    Pod: (place) => place.pod ?? h("span", { class: "quiet" }, "any member"),
    Node: (place) => nodeLink(place.node, view),
    Stage: (place) => STAGES[place.stage] ?? place.stage,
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
  const caption = `${count(gang.plan.length, "place")} on ${count(nodes.size, "node")}`;
  return h(
    "div",
    { class: "opened" },
    gang.reason && inFull(gang.reason, view),
    same && !gang.reason?.evidence.lacksRoomFor && h("p", {}, h("b", {}, "Each member"), " ", same),
    gang.spares?.lack && h("p", {}, h("b", {}, "Lacks spares"), " ", gang.spares.lack),
    gang.subgroups &&
      table(view, count(gang.subgroups.length, "subgroup"), subgroups, gang.subgroups, { list: `subgroups ${gang.id}` }),
    gang.unplaced.length > 0 &&
      gang.plan.length > 0 &&
      table(view, leftOut, unplaced, gang.unplaced, { list: `unplaced ${gang.id}` }),
    gang.plan.length
      ? table(view, caption, places, gang.plan, { list: `plan ${gang.id}` })
      : h("p", { class: "quiet" }, "No room is set aside for this gang."),
  );
}

function domainsOf({ domains }) {
  const entries = Object.entries(domains);
  return entries.map(([name, members]) => (name || "no label") + (entries.length > 1 ? ` (${number(members)})` : "")).join(", ");
}

/** Pods that wait alike share a row. */
function podsItem(alike, isOpen, _, view) {
  const { reason, schedulerSays, names, pods } = alike;
  const said = schedulerSays ? [h("b", {}, "The scheduler says"), " ", schedulerSays] : "No reason is known yet.";
  const heading = row({ "data-pods": alike.id, "aria-expanded": isOpen }, alike, {
    facts: [pods > 1 && count(pods, "pod"), alike.owner, deviceCounts(alike.devices) || alike.requests],
    badge: h("span", { class: "badge idle" }, "Pending"),
    why: reason ? headline(reason, `pod ${alike.namespace}/${names[0]}`) : said,
  });
  const listed = names.join(", ") + (pods > names.length ? ` and ${number(pods - names.length)} more` : "");
  const command = `gangway why -n ${alike.namespace} pod/${names[0]}`;
  const details = () =>
    h(
      "div",
      { class: "opened" },
      reason && inFull(reason, view),
      reason && schedulerSays && h("p", {}, said),
      h("p", {}, h("b", {}, pods > 1 ? "Pods" : "Pod"), " ", `${listed} (${alike.requests})`),
      h("p", { class: "quiet" }, "For every check: ", h("code", {}, command)),
    );
  return h("li", { key: alike.id, class: "item pods" }, heading, isOpen && details());
}
