// Degraded gangs, then why things wait: gangs in the order in which they get room, and single pods.
// Then what holds room or work back, and what runs.

import { calendar } from "./calendar.js";
import { workCommands } from "./commands.js";
import { h } from "./dom.js";
import { gangDetails, isDegraded } from "./gang.js";
import { interventions } from "./interventions.js";
import { nameOf } from "./link.js";
import { empty, missing, paged, qualified } from "./parts.js";
import { headline, inFull, wordsOf } from "./reason.js";
import { deviceCounts } from "./resources.js";
import { matchesWork } from "./search.js";
import { startOf } from "./starts.js";
import { timeline } from "./timeline.js";
import { capitalized, count, dotted, duration, number } from "./words.js";

const TONES = { Incomplete: "idle", Pending: "idle", Queued: "info", PartlyBound: "bad", Degraded: "bad", Started: "good" };

const waits = (gang) => !isDegraded(gang) && (gang.state !== "Started" || gang.reason !== null || gang.pending > 0);

export function queue(data, view) {
  if (!data.status) return [];
  if (!data.status.leader) return empty("Only a replica that is scheduling knows the queue.");
  const { link } = view;
  const isOpen = (item) => item.id === (view.gang?.id ?? link.pods);
  const isFound = (item) => {
    const whose = { namespaces: [item.namespace], teams: [item.team] };
    return matchesWork(view, whose, nameOf(item), stateOf(item), item.names, wordsOf(item.reason), item.schedulerSays);
  };
  const [gangs, pods] = [data.gangs, data.pods].map((items) => items.filter((item) => isOpen(item) || isFound(item)));
  const podCount = pods.reduce((all, alike) => all + alike.pods, 0);
  const section = (title, items, size, noun, draw, total = items.length) => {
    const [shown, more] = paged(view, title, items, size, noun, isOpen);
    const heading = h("h3", {}, title, " ", h("span", { class: "quiet" }, number(total)));
    const rows = shown.map((item) => draw(item, isOpen(item), data, view));
    return items.length > 0 && h("div", { key: title }, heading, h("ol", {}, rows), more);
  };
  const nothing = data.gangs.length || data.pods.length ? "No gang or pod matches." : "There are no gangs, and no pod waits.";
  return [
    link.gang && !view.gang && missing(`There is no such gang: ${link.gang}. It may have ended.`),
    !gangs.length && !pods.length && empty(nothing),
    section("Gangs that are degraded", gangs.filter(isDegraded), 10, "gang", gangItem),
    section("Gangs that wait or are starting", gangs.filter(waits), 25, "gang", gangItem),
    section("Pods that wait outside gangs", pods, 10, "row", podsItem, podCount),
    interventions(data, view),
    timeline([...gangs, ...pods]),
    calendar(data, view),
    section("Gangs that run", gangs.filter((gang) => !waits(gang) && !isDegraded(gang)), 10, "gang", gangItem),
  ];
}

/** A gang is "Started" however broken it is, and "Queued" while it is held. */
function stateOf({ state, reason }) {
  return ["Degraded", "Held"].includes(reason?.code) ? reason.code : (state ?? "Pending");
}

function expedition(reason) {
  const { expedited, notExpedited } = reason?.evidence ?? {};
  if (!expedited && !notExpedited) return null;
  const [tone, word] = expedited ? ["info", "Expedited"] : ["warn", "No longer expedited"];
  return h("span", { class: "note" }, h("span", { class: `mark ${tone}` }, word), " ", expedited ?? notExpedited);
}

function row(attributes, item, data, { place, facts, why }) {
  const wait = item.waitingSeconds !== null && [h("span", { class: "quiet" }, "waited "), duration(item.waitingSeconds)];
  const badge = h("span", { class: `badge ${TONES[stateOf(item)] ?? "warn"}` }, stateOf(item));
  const start = startOf(item, data);
  const priority = item.priority !== 0 && `priority\u00a0${number(item.priority)}`;
  return h(
    "button",
    { type: "button", class: "row", ...attributes },
    h("span", { class: "place", title: place ? "Place in the queue" : undefined }, place),
    h("span", { class: "name" }, qualified(item)),
    h("span", { class: "state" }, h("span", { class: "wait" }, wait), badge),
    h("span", { class: "facts quiet" }, dotted(...facts, priority)),
    why && h("span", { class: "reason" }, why),
    start && h("span", { class: `note start${item.start?.at ? "" : " quiet"}` }, capitalized(start)),
    expedition(item.reason),
  );
}

function gangItem(gang, isOpen, data, view) {
  const least = gang.minimum === null ? "?" : number(gang.minimum);
  const hasGrown = gang.minimum !== null && gang.bound >= gang.minimum;
  const facts = [
    // The reason of a degraded gang counts those that run.
    !isDegraded(gang) && `${number(gang.bound)} of ${hasGrown ? number(gang.members) : least} bound`,
    ...(gang.roles ?? []).map((role) => `${role.name} ${number(role.bound)} of ${number(role.minimum)}`),
    gang.held > 0 && `${number(gang.held)} waiting to bind`,
    gang.spares && `${number(gang.spares.ready.length)} of ${count(gang.spares.wanted, "spare")} ready`,
    deviceCounts(gang.devices),
    gang.evicted && `evicted ${duration(gang.evicted.secondsAgo)} ago ${gang.evicted.why}`,
    view.sharedNames.has(nameOf(gang)) && `declared by ${gang.dialect}`,
  ];
  const pending = gang.pending > 0 && [h("b", {}, `${count(gang.pending, "member")} pending`), " beyond its minimum"];
  const heading = row({ "data-gang": gang.id, "aria-expanded": isOpen }, gang, data, {
    place: gang.position,
    facts,
    why: gang.reason ? headline(gang.reason, `gang ${nameOf(gang)}`) : gang.state === "Started" && pending,
  });
  const details = isOpen && data.gang?.id === gang.id && gangDetails(data.gang, data, view);
  return h("li", { key: gang.id, class: `item gang${isDegraded(gang) ? " broken" : ""}`, "data-name": nameOf(gang) }, heading, details);
}

/** Pods that wait alike share a row. */
function podsItem(alike, isOpen, data, view) {
  const { reason, schedulerSays, names, pods } = alike;
  const said = schedulerSays ? [h("b", {}, "The scheduler says"), " ", schedulerSays] : "No reason is known yet.";
  const heading = row({ "data-pods": alike.id, "aria-expanded": isOpen }, alike, data, {
    facts: [pods > 1 && count(pods, "pod"), alike.owner, deviceCounts(alike.devices) || alike.requests],
    why: reason ? headline(reason, `pod ${alike.namespace}/${names[0]}`) : said,
  });
  const listed = names.join(", ") + (pods > names.length ? ` and ${number(pods - names.length)} more` : "");
  const { namespace, owner } = alike;
  const asked = `pod/${names[0]}`;
  const target = owner ? owner.replace(/^[^/]*/, (kind) => kind.toLowerCase()) : asked;
  const orders = data.interventions.filter((it) => it.namespace === namespace && alike.interventions.includes(it.name));
  const details = () =>
    h(
      "div",
      { class: "opened" },
      reason && inFull(reason, view),
      reason && schedulerSays && h("p", {}, said),
      h("p", {}, h("b", {}, pods > 1 ? "Pods" : "Pod"), " ", `${listed} (${alike.requests})`),
      workCommands({ namespace, target, asked, waits: true, orders }),
    );
  return h("li", { key: alike.id, class: "item pods" }, heading, isOpen && details());
}
