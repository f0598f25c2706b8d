// When waiting work starts, or why that cannot be told.

import { nameOf } from "./link.js";
import { clock } from "./words.js";

const MOST_FORESEEN = 200;
const ENDED_BY_WAITING = ["NoRoom", "Fragmented", "NoDomainFits", "Queued", "RoomHeld"];

export function startsAt({ basis, at, inSeconds, behind }) {
  if (basis !== "unknown") return `starts ${basis} ${clock(at, Date.parse(at) - 1000 * inSeconds)}`;
  return behind ? behindOf(behind) : "no start time: waits for pods of unknown end";
}

const behindOf = (name) => `no start time: behind ${name}, whose end cannot be told`;

/** For a row. The forecast leaves out work whose room goes, for all that it knows, to other work that is ahead. */
export function startOf(item, { gangs, pods }) {
  if (item.start) return startsAt(item.start);
  if (!ENDED_BY_WAITING.includes(item.reason?.code)) return "";
  if (item.position > MOST_FORESEEN) return "no start time: too far back in the queue";
  const isEndless = ({ start }) => start && start.runsSeconds === null;
  const competes = (other) => Object.keys(item.devices).some((name) => other.devices[name]);
  const ahead = [...gangs, ...pods].find((other) => isEndless(other) && competes(other) && isAhead(other, item));
  return ahead ? behindOf(nameOf(ahead)) : "";
}

/** Lone pods have no position. */
function isAhead(one, other) {
  if (one.position && other.position) return one.position < other.position;
  return (one.priority - other.priority || one.waitingSeconds - other.waitingSeconds) > 0;
}
