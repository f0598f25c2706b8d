// What the timelines share: an axis that starts now, and its key.

import { h } from "./dom.js";
import { clock } from "./words.js";

export const MINUTE = 60;
export const HOUR = 60 * MINUTE;
const DAY = 24 * HOUR;
const STEPS = [5 * MINUTE, 15 * MINUTE, 30 * MINUTE, HOUR, 2 * HOUR, 3 * HOUR, 6 * HOUR, 12 * HOUR, DAY];
const MOST_TICKS = 4;

/** `now` is in milliseconds, or null for an axis without times; `span` is in seconds. */
export function axis(now, span) {
  return h("p", { class: "axis quiet" }, h("span", {}, "now"), now !== null && ticks(now, span));
}

export function keys(wordsByClass) {
  const key = ([kind, words]) => h("span", {}, h("i", { class: kind }), words);
  return h("p", { class: "keys quiet" }, Object.entries(wordsByClass).map(key));
}

/** A piece of a lane. An open one fades out, since it goes on. */
export function part(kind, share, isOpen = false) {
  return h("i", { class: `${kind}${isOpen ? " open" : ""}`, style: `width: ${100 * share}%` });
}

function ticks(now, span) {
  const step = STEPS.find((each) => span / each <= MOST_TICKS) ?? DAY * Math.ceil(span / DAY / MOST_TICKS);
  const local = now / 1000 - new Date(now).getTimezoneOffset() * MINUTE;
  const marks = [];
  for (let after = step - (local % step); after < 0.94 * span; after += step) {
    // A midnight is named by its day, which a change of the clocks must not shift.
    const day = new Date(now + 1000 * (after + 2 * HOUR)).toLocaleString("en-GB", { month: "short", day: "numeric" });
    const label = step >= DAY ? day : clock(now + 1000 * after + 500, now);
    if (after > 0.14 * span) marks.push(h("span", { class: "tick", style: `left: ${(100 * after) / span}%` }, label));
  }
  return marks;
}
