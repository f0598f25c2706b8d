// Counts of one kind of device, and their pictures.

import { h } from "./dom.js";
import { counted } from "./words.js";

export const STATES = ["used", "reserved", "kept", "free", "unavailable", "unhealthy"];
export const CPU = "cpu";

const MOST_CELLS = 16; // a node with more devices gets a bar

/** Every device of the node is healthy, and can be had now. */
export const isWhole = ({ free, allocatable, unhealthy }) => free > 0 && free === allocatable && !unhealthy;

export function sum(nodes, resource) {
  const total = { ...Object.fromEntries(STATES.map((state) => [state, 0])), failing: 0, whole: 0, most: 0 };
  for (const { [resource]: devices } of nodes.map((node) => node.devices)) {
    if (!devices) continue;
    for (const state of STATES) total[state] += devices[state];
    // A device that fails under its pod is both used and unhealthy.
    total.failing += Math.min(Math.max(devices.used - devices.allocatable, 0), devices.unhealthy);
    total.whole += isWhole(devices);
    total.most = Math.max(total.most, devices.free);
  }
  return total;
}

/** Only the leader knows what is reserved, and so what is free. */
export function describe(total, leads) {
  const states = STATES.filter((state) => total[state] || state === "free");
  return states.map((state) => counted(total[state], state === "free" && !leads ? "unused" : state)).join(", ");
}

/** Each device is drawn once. */
function shares({ used, reserved, kept, free, unavailable, unhealthy, failing }) {
  const all = { used: used - failing, reserved, kept, free, unavailable, failing, unhealthy: unhealthy - failing };
  return Object.entries(all).filter(([, amount]) => amount > 0);
}

export function bar(total) {
  const pieces = shares(total).map(([state, amount]) => h("i", { class: state, style: `flex-grow: ${amount * 1000}` }));
  return h("span", { class: "bar", "aria-hidden": true }, pieces);
}

/** A card that is shared or cut, with a piece for each claim. */
export function card({ used, shares: held }) {
  const scale = used / held.reduce((all, { part }) => all + part, 0); // shares of different capacities overlap
  const piece = (state, part) => part > 0.001 && h("i", { class: state, style: `flex-grow: ${part * 1000}` });
  return h("span", { class: "shared-card" }, held.map(({ part }) => piece("used", part * scale)), piece("free", 1 - used));
}

export function cells(total, resource, cards = []) {
  const drawn = shares(total);
  const own = cards.filter((each) => each.resource === resource);
  if (own.length && own.length <= MOST_CELLS && drawn.every(([state]) => state === "used" || state === "free")) {
    return h("span", { class: "cells", "aria-hidden": true }, own.map(card));
  }
  const isCountable = resource !== CPU && drawn.every(([, amount]) => Number.isInteger(amount));
  if (!isCountable || drawn.reduce((all, [, amount]) => all + amount, 0) > MOST_CELLS) return bar(total);
  const each = drawn.map(([state, length]) => Array.from({ length }, () => h("i", { class: state })));
  return h("span", { class: "cells", "aria-hidden": true }, each);
}
