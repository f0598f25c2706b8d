// Device use by topology domain and node. Only open domains draw their nodes, so the size of the document
// does not follow the size of the cluster.

import { h } from "./dom.js";
import { DEVICE_STATES, bar, count, describeDevices, empty, number, paged, sumDevices } from "./parts.js";

const MOST_CELLS = 16; // a node with more devices gets a bar
const OPEN_UP_TO = 200; // with more nodes than this, domains start closed

const byName = new Intl.Collator("en", { numeric: true }).compare;

/** The device with the most units comes first. */
export function resourcesOf(status) {
  const devices = status?.devices ?? {};
  return Object.keys(devices).sort((a, b) => devices[b].allocatable - devices[a].allocatable || byName(a, b));
}

export function levelsOf(nodes) {
  return [...new Set(nodes.flatMap((node) => Object.keys(node.topology)))];
}

export function inNaturalOrder(nodes) {
  return nodes.sort((a, b) => byName(a.name, b.name));
}

export function domainList(data, view) {
  if (!data.status) return [];
  if (!view.resource) return empty("No node offers a device.");
  const planned = new Set(data.open?.plan.map((place) => place.node));
  const domainOf = (node) => (view.level ? (node.topology[view.level] ?? "(no label)") : "All nodes");
  const isChosen = (node) =>
    !view.only || (view.only === "planned" ? planned.has(node.name) : node.devices[view.resource][view.only] > 0);
  const isFound = (node) => `${node.name} ${domainOf(node)}`.toLowerCase().includes(view.nodeFilter);
  const matching = data.nodes.filter((node) => node.devices[view.resource] && isChosen(node) && isFound(node));
  if (!matching.length) return empty("No node matches.");

  const domains = new Map();
  for (const node of matching) {
    if (!domains.has(domainOf(node))) domains.set(domainOf(node), []);
    domains.get(domainOf(node)).push(node);
  }
  const openByDefault = matching.length <= OPEN_UP_TO || domains.size === 1;
  const [shown, more] = paged(view, "domains", [...domains.keys()].sort(byName), 50, "domain");
  return [shown.map((name) => domain(name, domains.get(name), view, planned, openByDefault)), more];
}

function domain(name, nodes, view, planned, openByDefault) {
  const key = `${view.level}=${name}`;
  const isOpen = view.domains.get(key) ?? openByDefault;
  const total = sumDevices(nodes, view.resource);
  const inPlan = nodes.filter((node) => planned.has(node.name)).length;
  const heading = h(
    "button",
    { type: "button", class: "row", "data-domain": key, "aria-expanded": isOpen },
    h("span", { class: "name" }, name),
    h("span", { class: "quiet" }, count(nodes.length, "node"), inPlan > 0 && `, ${number(inPlan)} in the plan`),
    h("span", { class: "use quiet", "aria-hidden": true }, describeDevices(total)),
    bar(total),
  );
  const [shown, more] = paged(view, `nodes ${key}`, nodes, 120, "node");
  const tiles = () => shown.map((node) => tile(node, node.devices[view.resource], planned.has(node.name)));
  const style = `--longest-name: ${shown.reduce((longest, node) => Math.max(longest, node.name.length), 0)}`;
  return h("div", { key, class: "domain" }, heading, isOpen && [h("ul", { class: "nodes", style }, tiles()), more]);
}

function tile(node, devices, isPlanned) {
  const notes = [describeDevices(devices), count(node.pods, "pod"), ...node.taints, isPlanned && "in the plan"];
  const label = notes.filter(Boolean).join("; ");
  const fewEnough = DEVICE_STATES.reduce((sum, state) => sum + devices[state], 0) <= MOST_CELLS;
  const cells = () => DEVICE_STATES.map((state) => Array.from({ length: devices[state] }, () => h("i", { class: state })));
  const cordoned = node.taints.some((taint) => taint.startsWith("node.kubernetes.io/unschedulable"));
  return h(
    "li",
    { key: node.name, class: isPlanned ? "node planned" : "node", title: `${node.name}: ${label}` },
    h("span", { class: "name" }, node.name),
    fewEnough ? h("span", { class: "cells", role: "img", "aria-label": label }, cells()) : bar(devices),
    cordoned && h("span", { class: "mark" }, "cordoned"),
  );
}
