// Small pieces that several views share.

import { h } from "./dom.js";

export const DEVICE_STATES = ["used", "reserved", "free", "unhealthy"];

export const number = new Intl.NumberFormat("en").format;

export function count(amount, noun) {
  return `${number(amount)} ${noun}${amount === 1 ? "" : "s"}`;
}

export function duration(seconds) {
  const whole = Math.floor(seconds);
  if (whole < 60) return `${whole}s`;
  if (whole < 3600) return `${Math.floor(whole / 60)}m ${whole % 60}s`;
  if (whole < 86400) return `${Math.floor(whole / 3600)}h ${Math.floor((whole % 3600) / 60)}m`;
  return `${Math.floor(whole / 86400)}d ${Math.floor((whole % 86400) / 3600)}h`;
}

export function sumDevices(nodes, resource) {
  const total = { used: 0, reserved: 0, free: 0, unhealthy: 0 };
  for (const node of nodes) for (const state of DEVICE_STATES) total[state] += node.devices[resource][state];
  return total;
}

export function describeDevices(devices) {
  const states = DEVICE_STATES.filter((state) => devices[state] || state === "free");
  return states.map((state) => `${number(devices[state])} ${state}`).join(", ");
}

export function bar(devices) {
  return h(
    "span",
    { class: "bar", role: "img", "aria-label": describeDevices(devices) },
    DEVICE_STATES.map((state) => devices[state] > 0 && h("i", { class: state, style: `flex-grow: ${devices[state]}` })),
  );
}

export function empty(text) {
  return h("p", { class: "empty" }, text);
}

/** The start of a long list, and a button for more. `view.shown` remembers how often that was pressed. */
export function paged(view, list, items, size, noun) {
  const shown = size * 2 ** (view.shown.get(list) ?? 0);
  const rest = items.length - shown;
  const label = rest > 0 && `Show more (${count(rest, noun)} not shown)`;
  return [items.slice(0, shown), label && h("button", { type: "button", class: "more", "data-more": list }, label)];
}
