// Whether to believe the page.

import { h } from "./dom.js";
import { groupBy } from "./parts.js";
import { deviceCounts } from "./resources.js";
import { UNKNOWN, count, dotted, someOf } from "./words.js";

const OF_A_KIND = /^((?:cannot|forbidden to) (?:list|watch)|waiting for the first list of) ([^\s:]+)(.*)$/s;

/** A tone, a word, and what the reader must know before trusting the rest. */
export function condition({ status, failure, heardAt }, paused) {
  if (failure) {
    const meanwhile = paused ? "" : `Trying again. ${since(heardAt)}`;
    return ["bad", "Unreachable", `Gangway does not answer (${failure}). ${meanwhile}`];
  }
  if (!status) return ["idle", "Connecting"];
  if (!status.synced) {
    return ["bad", "Not synced", "This replica has no current view of the cluster, so it schedules nothing."];
  }
  if (!status.ready) return ["warn", "Not ready", "This replica is not ready."];
  if (!status.leader) {
    return ["warn", "Standby", "This replica does not lead. Only the leader knows the gangs and what is reserved."];
  }
  return status.snapshot ? ["idle", "Snapshot", aboutSnapshot(status.snapshot)] : ["good", "Scheduling"];
}

function aboutSnapshot({ takenAt, driven }) {
  const when = new Date(takenAt).toLocaleString("en-GB", { dateStyle: "medium", timeStyle: "long" });
  const since = driven ? "Calls to the verbs have set it going, so it has moved on." : "Its clock stands still.";
  return `This is no live cluster, but a copy of one as of ${when}. ${since}`;
}

const since = (heardAt) => (heardAt ? `What you see is from ${heardAt.toLocaleTimeString()}.` : "");

export function notices({ status, failure, heardAt }, [tone, word, text], paused) {
  const current = failure ? null : status;
  const overdue = current?.partlyBoundOverdue;
  const warnings = [
    ...(overdue ? [`${count(overdue, "gang")} stayed partly bound past the timeout.`] : []),
    ...(current?.degraded ? [degradedNote(current)] : []),
    ...(current?.warnings ?? []),
    ...(current?.policyNotes ?? []).map((note) => `${note.code}: ${note.text}`),
  ];
  return [
    text && notice(tone, word, text, current?.problems),
    paused && notice("idle", "Paused", since(heardAt)),
    // What else is amiss follows from a lost view, or can no longer be told.
    tone !== "bad" && warnings[0] && (warnings[1] ? notice("warn", "Notes", "", warnings) : notice("warn", "Note", warnings[0])),
  ];
}

function degradedNote({ degraded, idleDevices }) {
  const idle = deviceCounts(Object.fromEntries(Object.entries(idleDevices).filter(([, amount]) => amount)));
  return `${count(degraded, "gang")} ${degraded === 1 ? "is" : "are"} degraded${idle && `, with ${idle} idle`}.`;
}

/** When the API server goes, every kind that is watched has the same complaint. */
function onceEach(problems) {
  const parsed = problems.map((text) => text.match(OF_A_KIND)?.slice(1) ?? [text, "", ""]);
  // A refusal's words name the kind again.
  const alike = groupBy(parsed, ([lead, kind, error]) => {
    if (!kind) return lead;
    return lead.startsWith("forbidden") ? "forbidden" : error;
  });
  const line = (all) => [all[0][0], someOf(all.map(([, kind]) => kind).filter(Boolean), 3)].join(" ").trim() + all[0][2];
  return [...alike.values()].map(line);
}

function notice(tone, word, text, items = []) {
  const list = items.length > 0 && h("ul", {}, onceEach(items).map((item) => h("li", {}, item)));
  return h("div", { class: `notice ${tone}` }, h("strong", {}, `${word}. `), text, list);
}

export function identity({ status }) {
  if (!status) return "";
  const size = (amount, noun) => (status.synced ? count(amount, noun) : `${UNKNOWN} ${noun}s`);
  const names = `scheduler ${status.schedulerNames.join(", ")}`;
  return dotted(`v${status.version}`, names, size(status.nodes, "node"), size(status.pods, "pod"));
}
