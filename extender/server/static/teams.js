// Who uses the devices: a line for each team and resource, the team with the least first.

import { h } from "./dom.js";
import { table } from "./parts.js";
import { count, dotted, duration, lastPart, number } from "./words.js";

const percent = new Intl.NumberFormat("en", { style: "percent", maximumFractionDigits: 1 }).format;

/** One namespace without a quota has nobody to be compared with. */
export const isShared = (teams) => teams.length > 1 || teams.some((team) => team.quota);

export function teamTable(teams, view) {
  const lines = teams.flatMap((team) => {
    const resources = Object.entries(team.resources);
    return (resources.length ? resources : [["", {}]]).map(([resource, its], at) => ({ ...its, resource, team, at }));
  });
  const once = (cell) => (line) => line.at === 0 && cell(line.team);
  const of = (key) => (line) => amount(line.resource, line[key]);
  const weighted = teams.some((team) => team.weight !== 1);
  const columns = {
    Team: once((team) => [team.name, team.parent && h("span", { class: "quiet" }, ` in ${team.parent}`)]),
    Weight: once((team) => weighted && number(team.weight)),
    Share: once((team) => h("span", { class: "share" }, gauge(team.share), percent(team.share))),
    Recent: once((team) => percent(team.recentShare)),
    Resource: ({ resource }) => resource && h("span", { title: resource }, lastPart(resource)),
    Used: of("used"),
    Min: of("min"),
    Max: of("max"),
    "Fair share": of("fairShare"),
    Borrowed: (line) => (line.borrowed ? h("b", { class: "mark warn" }, of("borrowed")(line)) : of("borrowed")(line)),
    Waiting: (line) => line.waiting > 0 && of("waiting")(line),
    "Waiting work": once(waitingWork),
  };
  const caption = "The first team gets room next. Borrowed is use above min, or with no min, above the fair share.";
  return table(view, h("span", { class: "quiet" }, caption), columns, lines, { list: "teams", size: 8 });
}

function gauge(part) {
  return h("i", { "aria-hidden": true, style: `--part: ${Math.min(part, 1)}` });
}

function waitingWork({ waitingPods, waitingGangs, waitingSeconds }) {
  const longest = waitingSeconds !== null && `longest\u00a0${duration(waitingSeconds)}`;
  return waitingPods > 0 && dotted(count(waitingPods, "pod"), waitingGangs > 0 && count(waitingGangs, "gang"), longest);
}

function amount(resource, value) {
  if (value === null || value === undefined) return false;
  if (resource === "cpu") return number(value / 1000);
  return /^(memory|ephemeral-storage|hugepages-.*)$/.test(resource) ? `${number(value / 2 ** 30)}Gi` : number(value);
}
