// Where there is room: nodes by domain. Only open domains draw their nodes, so the size of the document does not
// follow the size of the cluster.

import { CPU, bar, cells, describe, isWhole, sum } from "./devices.js";
import { h } from "./dom.js";
import { nodeDetails } from "./node.js";
import { empty, groupBy, matches, missing, paged } from "./parts.js";
import { byName, count, dotted, lastPart, number, spaced } from "./words.js";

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

/** The choices of what to group by, each with its label. */
export function groupings(nodes, resource) {
  const levels = new Set(nodes.flatMap((node) => Object.keys(node.topology)));
  return [
    ...[...levels].map((level) => [level, `By ${lastPart(level)}`]),
    ...(nodes.some((node) => node.models[resource]) ? [["model", "By model"]] : []),
    ["none", "Ungrouped"],
  ];
}

function domainOf(node, { by, resource }) {
  if (by === "none") return "All nodes";
  return by === "model" ? (node.models[resource] ?? "Unknown model") : (node.topology[by] ?? `No ${lastPart(by)}`);
}

export function domainList(data, view) {
  if (!data.status) return [];
  if (!data.status.synced) return empty("Only a replica that is synced knows the nodes.");
  const { link, resource } = view;
  const [, passes] = FILTERS.get(view.only);
  const isFound = (node) =>
    matches(link.findNode, node.name, domainOf(node, view), node.models[resource], spaced(node.status));
  const isChosen = (node) => node.devices[resource] && passes(node.devices[resource], node, view) && isFound(node);
  const matching = data.nodes.filter((node) => node.name === link.node || isChosen(node));

  // The open gang's domains come first, however many others there are.
  const domains = [...groupBy(matching, (node) => domainOf(node, view))].map(([name, nodes]) => ({
    name,
    nodes,
    planned: nodes.filter((node) => view.planned.has(node.name)).length,
    hasOpenNode: nodes.some((node) => node.name === link.node),
  }));
  domains.sort((a, b) => Math.sign(b.planned) - Math.sign(a.planned) || byName(a.name, b.name));
  const [shown, more] = paged(view, "domains", domains, DOMAINS_A_PAGE, "domain", (each) => each.hasOpenNode);
  const allOpen = matching.length <= OPEN_UP_TO || domains.length === 1;
  const startsOpen = (each, place) => allOpen || each.hasOpenNode || (each.planned > 0 && place < 8);
  return [
    link.node && !view.nodeNames.has(link.node) && missing(`There is no such node: ${link.node}.`),
    shown.map((each, place) => domain(each, startsOpen(each, place), data, view)),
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
