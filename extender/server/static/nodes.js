// Where there is room: nodes by domain. Only open domains draw their nodes, so the size of the document does not
// follow the size of the cluster.

import { CPU, bar, cells, describe, isWhole, sum } from "./devices.js";
import { h } from "./dom.js";
import { nodeDetails } from "./node.js";
import { empty, groupBy, missing, paged } from "./parts.js";
import { resourceName } from "./resources.js";
import { matches } from "./search.js";
import { byName, count, dotted, lastPart, number, shortNames, spaced } from "./words.js";

const OPEN_UP_TO = 200; // with more nodes than this, domains start closed
const DOMAINS_A_PAGE = 50;
const NODES_A_PAGE = 120;

export const FILTERS = new Map([
  ["", ["All nodes", () => true]],
  ["whole", ["Wholly free", isWhole]],
  ["free", ["With free", (devices) => devices.free > 0]],
  ["reserved", ["With reserved", (devices) => devices.reserved > 0]],
  ["unavailable", ["Unavailable", (_, node) => node.status !== "Ready"]],
  ["unhealthy", ["With unhealthy", (devices) => devices.unhealthy > 0]],
  ["suspect", ["Suspect", (_, node) => node.suspect]],
  ["planned", ["Of the open gang", (_, node, view) => view.planned.has(node.name)]],
]);

const OF_ANY_DEVICE = ["unavailable", "unhealthy", "suspect", "planned"];

/** The choices of what to group by, each with its label. */
export function groupings(nodes, resource) {
  const levels = shortNames(nodes.flatMap((node) => Object.keys(node.topology)));
  return [
    ...[...levels].map(([level, name]) => [level, `By ${name}`]),
    ...(nodes.some((node) => node.models[resource]) ? [["model", "By model"]] : []),
    ["none", "Ungrouped"],
  ];
}

function domainOf(node, by, resource) {
  if (by === "none") return "All nodes";
  return by === "model" ? (node.models[resource] ?? "Unknown model") : (node.topology[by] ?? `No ${lastPart(by)}`);
}

/** The device that a node is drawn with, if it is drawn. A search also finds the nodes that lack the chosen one. */
function foundAs(node, view) {
  const { link, only, by } = view;
  const [, passes] = FILTERS.get(only);
  const isOpen = node.name === link.node;
  const hasChosen = view.resource in node.devices;
  if (!hasChosen && !isOpen && !link.findNode.trim() && !OF_ANY_DEVICE.includes(only)) return undefined;
  const resource = hasChosen ? view.resource : Object.keys(node.devices)[0];
  const words = [domainOf(node, by, resource), ...Object.values(node.models), spaced(node.status), node.suspect && "suspect"];
  const isFound = matches(link.findNode, node.name, ...words.filter(Boolean));
  return isOpen || (isFound && passes(node.devices[resource], node, view)) ? resource : undefined;
}

export function domainList(data, view) {
  if (!data.status) return [];
  if (!data.status.synced) return empty("Only a replica that is synced knows the nodes.");
  const { link } = view;
  const matching = data.nodes.map((node) => ({ node, resource: foundAs(node, view) })).filter((each) => each.resource);
  const heading = ({ node, resource }) =>
    dotted(domainOf(node, view.by, resource), resource !== view.resource && resourceName(resource));

  // The open gang's domains come first, however many others there are, and those of other devices last.
  const domains = [...groupBy(matching, heading)].map(([name, found]) => ({
    name,
    nodes: found.map(({ node }) => node),
    resource: found[0].resource,
    planned: found.filter(({ node }) => view.planned.has(node.name)).length,
    hasOpenNode: found.some(({ node }) => node.name === link.node),
  }));
  const isOther = ({ resource }) => resource !== view.resource;
  domains.sort((a, b) => Math.sign(b.planned) - Math.sign(a.planned) || isOther(a) - isOther(b) || byName(a.name, b.name));
  const [shown, more] = paged(view, "domains", domains, DOMAINS_A_PAGE, "domain", (each) => each.hasOpenNode);
  const allOpen = matching.length <= OPEN_UP_TO || domains.length === 1;
  const startsOpen = (each, place) => allOpen || each.hasOpenNode || (each.planned > 0 && place < 8);
  return [
    link.node && !view.nodes.has(link.node) && missing(`There is no such node: ${link.node}.`),
    shown.map((each, place) => domain(each, startsOpen(each, place), data, { ...view, resource: each.resource })),
    more,
    !matching.length && empty(data.nodes.length ? "No node matches." : "There are no nodes."),
  ];
}

function domain({ name, nodes, planned }, startsOpen, data, view) {
  const key = `${view.by}=${name}`;
  const isOpen = view.domains.get(key) ?? startsOpen;
  const total = sum(nodes, view.resource);
  const whole = view.leads && view.resource !== CPU && `${number(total.whole)} wholly free`;
  const heading = h(
    "button",
    { type: "button", class: "row", "data-domain": key, "aria-expanded": isOpen },
    h("span", { class: "name" }, name),
    h("span", { class: "room" }, whole && h("span", { class: total.whole ? "badge good" : "quiet" }, whole)),
    h(
      "span",
      { class: "facts quiet" },
      dotted(count(nodes.length, "node"), planned > 0 && `${number(planned)} of the gang`, describe(total, view.leads)),
    ),
    bar(total),
  );
  return h("div", { key, class: "domain" }, heading, isOpen && tiles(key, nodes, data, view));
}

function tiles(key, nodes, data, view) {
  const isPlanned = (node) => view.planned.has(node.name);
  const isOpen = (node) => node.name === view.link.node;
  const ordered = nodes.length > NODES_A_PAGE ? nodes.toSorted((a, b) => isPlanned(b) - isPlanned(a)) : nodes;
  const [shown, more] = paged(view, `nodes ${key}`, ordered, NODES_A_PAGE, "node", isOpen);
  const longest = Math.max(...shown.map((node) => view.shortName(node.name).length));
  const details = (node) => isOpen(node) && data.node?.name === node.name && nodeDetails(data.node, view);
  const each = shown.map((node) => [tile(node, isOpen(node), isPlanned(node), view), details(node)]);
  return [h("ul", { class: "nodes", style: `--longest-name: ${longest}` }, each), more];
}

function tile(node, isOpen, isPlanned, view) {
  const total = sum([node], view.resource);
  const status = node.status !== "Ready" && spaced(node.status);
  const use = dotted(describe(total, view.leads), count(node.pods, "pod"));
  const label = dotted(node.name, status, node.suspect && "suspect", use, isPlanned && "of the open gang");
  const marks = ["node", status && "out", isPlanned && "planned", view.leads && total.whole && "whole"];
  const attributes = { "data-node": node.name, "aria-expanded": isOpen, "aria-label": label, title: label };
  return h(
    "li",
    { key: node.name },
    h(
      "button",
      { type: "button", class: marks.filter(Boolean).join(" "), ...attributes },
      h("span", { class: "name" }, view.shortName(node.name)),
      cells(total, view.resource, node.cards),
      status && h("span", { class: `mark ${node.status === "Cordoned" ? "warn" : "bad"}` }, status),
      node.suspect && !status && h("span", { class: "mark warn" }, "Suspect"),
    ),
  );
}

/** Clouds end every node's name in the same DNS domain. It is left off where the rest still tells them apart. */
export function shortener(nodes) {
  const host = (name) => name.replace(/(\.[a-z][-a-z\d]*)+$/, "");
  return new Set(nodes.map((node) => host(node.name))).size === nodes.length ? host : (name) => name;
}
