// Who uses the devices: a line for each team and resource, the team with the least first.

import { teamCommands } from "./commands.js";
import { h } from "./dom.js";
import { orderMark } from "./interventions.js";
import { table, teamLink } from "./parts.js";
import { amountOf, resourceName } from "./resources.js";
import { teamsOf } from "./search.js";
import { count, dotted, duration, number } from "./words.js";

const percent = new Intl.NumberFormat("en", { style: "percent", maximumFractionDigits: 1 }).format;

/** One namespace without a quota has nobody to be compared with. */
export const isShared = (teams) => teams.length > 1 || teams.some((team) => team.quota);

export function teamTable({ teams, interventions }, view) {
  const lines = teams.map((team) => {
    const resources = Object.entries(team.resources);
    return (resources.length ? resources : [["", {}]]).map(([resource, its], at) => ({ ...its, resource, team, at }));
  });
  const once = (cell) => (line) => line.at === 0 && cell(line.team);
  const of = (key) => (line) => typeof line[key] === "number" && amountOf(line.resource, line[key]);
  const orders = interventions.filter((order) => order.of === `team/${order.namespace}`);
  const weighted = teams.some((team) => team.weight !== 1);
  const columns = {
    Team: once((team) => [
      teamLink(team.name),
      team.parent && h("span", { class: "quiet" }, ` in ${team.parent}`),
      orders.filter((order) => teamsOf(order.namespace, view).includes(team.name)).map(orderMark),
    ]),
    Weight: once((team) => weighted && number(team.weight)),
    Share: once((team) => h("span", { class: "share" }, gauge(team.share), percent(team.share))),
    Recent: once((team) => percent(team.recentShare)),
    Resource: ({ resource }) => resource && h("span", { title: resource }, resourceName(resource)),
    Used: of("used"),
    Min: of("min"),
    Max: of("max"),
    "Fair share": of("fairShare"),
    Borrowed: (line) => (line.borrowed ? h("b", { class: "mark warn" }, of("borrowed")(line)) : of("borrowed")(line)),
    Waiting: (line) => line.waiting > 0 && of("waiting")(line),
    "Waiting work": once(waitingWork),
  };
  const caption =
    "In the fair order, which decides only within one priority and after expedited work and claims. " +
    "Borrowed is use above min, or with no min, above the fair share.";
  const options = { list: "teams", size: 8, noun: "team" };
  return [table(view, h("span", { class: "quiet" }, caption), columns, lines, options), teamCommands(view.resource)];
}

function gauge(part) {
  return h("i", { "aria-hidden": true, style: `--part: ${Math.min(part, 1)}` });
}

function waitingWork({ waitingPods, waitingGangs, waitingSeconds }) {
  const longest = waitingSeconds !== null && `longest\u00a0${duration(waitingSeconds)}`;
  return waitingPods > 0 && dotted(count(waitingPods, "pod"), waitingGangs > 0 && count(waitingGangs, "gang"), longest);
}
