// The names and amounts of resources.

import { counted, number, shortNames } from "./words.js";

const UNITS = ["", "Ki", "Mi", "Gi", "Ti", "Pi"];

let names = new Map();

/** Whether "gpu" is name enough depends on all else that the page shows. */
export function learnResources({ status, gangs, pods, calendar, teams, usage }) {
  const amounts = [status, ...gangs, ...pods, ...calendar].map((each) => each?.devices ?? {});
  const keys = [...amounts, ...teams.map((team) => team.resources)].flatMap(Object.keys);
  names = shortNames([...keys, ...usage.map((row) => row.resource)]);
}

export const resourceName = (resource) => names.get(resource) ?? resource;

/** "8 gpu, 32 efa". */
export function deviceCounts(devices) {
  return Object.entries(devices).map(([name, amount]) => counted(amount, resourceName(name))).join(", ");
}

/** The API counts CPU in millicores, and memory in bytes. */
export function amountOf(resource, value) {
  if (resource === "cpu") return value > 0 && value < 1000 ? `${number(value)}m` : number(value / 1000);
  if (!/^(memory|(ephemeral-)?storage|hugepages-.*)$/.test(resource)) return number(value);
  const power = Math.max(UNITS.findLastIndex((_, at) => value >= 1024 ** at), 0);
  return number(value / 1024 ** power) + UNITS[power];
}
