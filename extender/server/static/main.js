// Polls the API into `data`, keeps the reader's choices in `view`, and draws the page from the two.

import { readAll, readDetails } from "./api.js";
import { condition, identity, notices } from "./condition.js";
import { CPU } from "./devices.js";
import { h, render } from "./dom.js";
import { queue } from "./gangs.js";
import { linkTo, linkedGang, nameOf, readLink, writeLink } from "./link.js";
import { FILTERS, domainList, groupings, shortener } from "./nodes.js";
import { groupBy } from "./parts.js";
import { learnResources } from "./resources.js";
import { byNamespace, teamFilter } from "./search.js";
import { summary } from "./summary.js";
import { isShared, teamTable } from "./teams.js";
import { usageTable } from "./usage.js";

const POLL_MS = 2000;
const CLOSED = { gang: "", id: "", pods: "" };
const LISTS = { gangs: [], pods: [], teams: [], usage: [], calendar: [], interventions: [], nodes: [] };

const data = { status: null, ...LISTS, gang: null, node: null, failure: "", heardAt: null };
const view = { link: readLink(), paused: false, shown: new Map(), domains: new Map() };
const element = (id) => document.getElementById(id);
let toReveal = cardOf(view.link); // the card whose open item is scrolled to, once that has been read

async function poll() {
  try {
    // A tab that nobody looks at costs the scheduler nothing.
    if (view.paused || document.hidden) return;
    const asked = view.link;
    const { gang, node, ...fresh } = await readAll(asked, data);
    if (view.paused) return;
    Object.assign(data, fresh);
    if (!fresh.failure && asked === view.link) showDetails({ gang, node });
    else draw();
  } finally {
    setTimeout(poll, POLL_MS);
  }
}

function cardOf(link) {
  return link.gang || link.pods ? "queue" : link.node ? "nodes" : "";
}

/** Change some of the reader's choices. */
function choose(changes, reveal = "") {
  const old = view.link;
  const link = (view.link = { ...old, ...changes });
  toReveal = reveal;
  writeLink(link);
  draw();
  if (reveal || ["gang", "id", "node"].some((key) => link[key] !== old[key])) {
    // The next poll reports a failure.
    readDetails(link, data).then((details) => link === view.link && showDetails(details), () => {});
  }
}

function showDetails(details) {
  Object.assign(data, details);
  draw();
  const target = toReveal && element(toReveal).querySelector(".missing, .item:has(.opened), .node-details");
  if (!target) return;
  toReveal = "";
  target.scrollIntoView({ block: "nearest" });
}

/** What the link chooses, or else a device of the open gang or node, or else the cluster's first. */
function resourceToShow(resources) {
  if (resources.includes(view.link.device)) return view.link.device;
  const open = view.gang ?? data.nodes.find((node) => node.name === view.link.node);
  const fallback = open && view.gang?.reason && !view.planned.size ? resources[0] : CPU;
  return open ? (resources.find((name) => open.devices[name]) ?? fallback) : resources[0];
}

/** Fill a menu, and return what is chosen in it: the first option unless the link names another. */
function menu(id, options) {
  const select = element(id);
  render(select, options.map(([value, label]) => h("option", { key: value, value, title: value }, label)));
  const [chosen] = options.find(([value]) => value === view.link[select.name]) ?? options[0];
  if (select.value !== chosen) select.value = chosen;
  return chosen;
}

function draw() {
  learnResources(data);
  view.leads = Boolean(data.status?.leader && data.status.synced);
  view.gang = linkedGang(view.link, data.gangs);
  view.planned = new Set(view.gang && data.gang?.id === view.gang.id ? data.gang.plan.map((place) => place.node) : []);
  view.gangIds = new Set(data.gangs.map((gang) => gang.id));
  view.sharedNames = new Set([...groupBy(data.gangs, nameOf)].filter(([, all]) => all[1]).map(([name]) => name));
  view.nodes = new Map(data.nodes.map((node) => [node.name, node]));
  view.parents = new Map(data.teams.map((team) => [team.name, team.parent]));
  view.teamsByNamespace = byNamespace(data.teams);
  view.shortName = shortener(data.nodes);
  view.resources = [...Object.keys(data.status?.devices ?? {}), CPU];
  view.resource = resourceToShow(view.resources);
  view.by = menu("level", groupings(data.nodes, view.resource));
  view.only = menu("only", [...FILTERS].map(([value, [label]]) => [value, label]));
  for (const input of document.querySelectorAll("input")) {
    if (input.value !== view.link[input.name]) input.value = view.link[input.name];
  }

  const state = condition(data, view.paused);
  const [tone, word] = view.paused && state[0] === "good" ? ["idle", "Paused"] : state;
  document.title = tone === "good" ? "Gangway" : `${word} · Gangway`;
  document.body.classList.toggle("stale", tone === "bad");
  render(element("condition"), h("span", { class: `badge ${tone}` }, word));
  render(element("pause"), view.paused ? "Resume" : "Pause");
  render(element("identity"), identity(data));
  render(element("notices"), notices(data, state, view.paused));
  render(element("summary"), summary(data, view));
  element("teams").hidden = !isShared(data.teams);
  render(element("team-table"), isShared(data.teams) && teamTable(data, view));
  element("usage").hidden = !data.usage.length;
  render(element("usage-table"), data.usage.length > 0 && usageTable(data.usage, view));
  render(element("gangs"), queue(data, view));
  render(element("domains"), domainList(data, view));
  for (const button of document.querySelectorAll("nav button")) button.hidden = element(button.dataset.go).hidden;
}

/** Change a filter, and bring what it filters into view, unless that is in the upper half of the screen already. */
function filter(changes, id) {
  choose(changes);
  const { top } = element(id)?.getBoundingClientRect() ?? { top: 0 };
  if (top < 0 || top > innerHeight / 2) element(id).scrollIntoView();
}

/** The button may go with the last page, so the focus moves on to the first thing that is new. */
function showMore(list, _, button) {
  const parent = button.parentElement;
  const stops = () => [...parent.querySelectorAll("button:not(.more), [tabindex]")];
  const before = new Set(stops());
  view.shown.set(list, (view.shown.get(list) ?? 0) + 1);
  draw();
  stops().find((each) => !before.has(each))?.focus({ preventScroll: true });
}

function openGang(id) {
  const gang = data.gangs.find((each) => each.id === id);
  view.domains.clear();
  // The chosen device stays only if the gang uses it.
  choose({ ...linkTo(gang, data.gangs), device: gang.devices[view.link.device] ? view.link.device : "" }, "queue");
}

function openNode(name) {
  const hasDevice = data.nodes.find((node) => node.name === name)?.devices[view.resource];
  for (const [key, isOpen] of view.domains) if (!isOpen) view.domains.delete(key);
  choose({ node: name, device: hasDevice ? view.resource : "" }, "nodes");
}

/** What a button does, by its data attribute. Each gets that attribute's value, whether it was on, and the button. */
const ACTIONS = {
  gang: (id, isOn) => (isOn ? choose(CLOSED) : openGang(id)),
  pods: (id, isOn) => choose({ ...CLOSED, pods: isOn ? "" : id }),
  node: (name, isOn) => (isOn ? choose({ node: "" }) : openNode(name)),
  showGang: openGang,
  showNode: openNode,
  device: (device) => choose({ device }),
  find: (code, isOn) => (isOn ? choose({ find: "" }) : filter({ ...CLOSED, find: code }, "queue")),
  team: (name) => filter({ ...CLOSED, find: teamFilter(name) }, "queue"),
  section: (id) => filter({ find: "" }, id),
  only: (only) => filter({ only, findNode: "" }, "nodes"),
  domain: (key, isOn) => view.domains.set(key, !isOn) && draw(),
  more: showMore,
  go: (id) => element(id).scrollIntoView(),
};

document.addEventListener("click", (event) => {
  const button = event.target.closest("button");
  const isOn = button?.matches("[aria-expanded=true], [aria-pressed=true]");
  for (const [name, value] of Object.entries(button?.dataset ?? {})) ACTIONS[name]?.(value, isOn, button);
});
element("pause").addEventListener("click", () => {
  view.paused = !view.paused;
  draw();
});
document.addEventListener("keydown", (event) => {
  if (event.key === "Escape" && !event.target.matches("input, select")) choose(view.link.node ? { node: "" } : CLOSED);
});
for (const type of ["input", "change"]) {
  document.addEventListener(type, ({ target }) => choose({ [target.name]: target.value }));
}
window.addEventListener("hashchange", () => {
  const link = readLink();
  view.domains.clear();
  choose(link, cardOf(link));
});

draw();
poll();
