// Each team's use over time: a bar for each day, on one scale for each resource.

import { usageCommands } from "./commands.js";
import { h } from "./dom.js";
import { groupBy, table, teamLink } from "./parts.js";
import { resourceName } from "./resources.js";
import { number } from "./words.js";

const DAY_MS = 86_400_000;
const dayName = new Intl.DateTimeFormat("en-GB", { month: "short", day: "numeric", timeZone: "UTC" }).format;
const hours = (value) => number(value < 10 ? Math.round(value * 100) / 100 : Math.round(value));
const sum = (values) => values.reduce((total, value) => total + value, 0);

export function usageTable(rows, view) {
  const byResource = [...groupBy(rows, (row) => row.resource)];
  const peaks = new Map(byResource.map(([name, its]) => [name, Math.max(...its.map(peakOf))]));
  const byTeam = groupBy(rows, (row) => row.team);
  const days = rows[0].deviceHours.length;
  const columns = {
    Team: (row) => byTeam.get(row.team)[0] === row && teamLink(row.team),
    Resource: ({ resource }) => h("span", { title: resource }, resourceName(resource)),
    [`${dayOf(rows[0], 0)} to ${dayOf(rows[0], days - 1)}`]: (row) => bars(row, peaks.get(row.resource)),
    Today: (row) => hours(row.deviceHours.at(-1)),
    "7 days": (row) => hours(sum(row.deviceHours.slice(-7))),
    [`${days} days`]: (row) => hours(sum(row.deviceHours)),
  };
  const caption = h("span", { class: "quiet" }, "Device hours by day, in UTC. A resource's bars share one scale.");
  const options = { list: "usage", size: 8, noun: "team" };
  return [table(view, caption, columns, [...byTeam.values()], options), usageCommands()];
}

const peakOf = (row) => Math.max(...row.deviceHours);
const dayOf = (row, at) => dayName(Date.parse(row.firstDay) + at * DAY_MS);

function bars(row, peak) {
  const bar = (value, at) => h("i", { title: `${dayOf(row, at)}: ${hours(value)}`, style: `--part: ${value / peak || 0}` });
  const label = `At most ${hours(peakOf(row))} device hours a day`;
  return h("span", { class: "days", role: "img", "aria-label": label }, row.deviceHours.map(bar));
}
