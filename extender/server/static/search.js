// What the text in a filter finds.

import { groupBy } from "./parts.js";

const TEAM = "team:";
const wordsIn = (typed) => typed.toLowerCase().split(/\s+/).filter(Boolean);

export const teamFilter = (name) => TEAM + name;

/** Whether the text holds every word that the reader typed. */
export function matches(typed, ...texts) {
  const text = texts.join(" ").toLowerCase();
  return wordsIn(typed).every((word) => text.includes(word));
}

/** The same, but `team:NAME` and `NAMESPACE/` are matched whole, so that "search/" does not find "research". */
export function matchesWork(view, { namespaces, teams }, ...texts) {
  const text = texts.join(" ").toLowerCase();
  const isFound = (word) => {
    if (word.startsWith(TEAM)) return teams.some((team) => isWithin(team, word.slice(TEAM.length), view.parents));
    if (word.endsWith("/")) return namespaces.includes(word.slice(0, -1));
    return word.includes("/") ? text.split(/[\s,()]/).some((each) => each.startsWith(word)) : text.includes(word);
  };
  return wordsIn(view.link.find).every(isFound);
}

/** The teams that go by a namespace: itself, or the quotas in it that have no children. */
export function teamsOf(namespace, view) {
  return view.teamsByNamespace.get(namespace) ?? [namespace];
}

export function byNamespace(teams) {
  const parents = new Set(teams.map((team) => team.parent));
  return groupBy(teams.map((team) => team.name).filter((name) => !parents.has(name)), (name) => name.split("/")[0]);
}

function isWithin(team, wanted, parents) {
  const lineage = new Set([team]);
  for (const each of lineage) if (parents.get(each)) lineage.add(parents.get(each));
  return [...lineage].some((each) => each?.toLowerCase() === wanted);
}
