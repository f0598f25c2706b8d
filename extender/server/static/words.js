// Numbers, times and keys as people write them.

export const UNKNOWN = "–";

const [tenths, hundredths] = [1, 2].map((digits) => new Intl.NumberFormat("en", { maximumFractionDigits: digits }));
export const number = (amount) => (amount < 10 ? hundredths : tenths).format(amount);
export const byName = new Intl.Collator("en", { numeric: true }).compare;

/** No line breaks between the two. */
export const counted = (amount, word) => `${number(amount)}\u00a0${word}`;

export function count(amount, noun) {
  return counted(amount, amount === 1 ? noun : `${noun}s`);
}

export function duration(seconds) {
  const whole = Math.floor(seconds);
  if (whole < 60) return `${whole}s`;
  if (whole < 3600) return `${Math.floor(whole / 60)}m ${whole % 60}s`;
  if (whole < 86400) return `${Math.floor(whole / 3600)}h ${Math.floor((whole % 3600) / 60)}m`;
  return `${Math.floor(whole / 86400)}d ${Math.floor((whole % 86400) / 3600)}h`;
}

export const lastPart = (key) => key.split("/").pop();

/** Each key's last part, or all of it where another key ends alike. */
export function shortNames(keys) {
  const all = [...new Set(keys)];
  const isOwn = (key) => all.every((other) => other === key || lastPart(other) !== lastPart(key));
  return new Map(all.map((key) => [key, isOwn(key) ? lastPart(key) : key]));
}

/** "inTheWay" and "NotReady" as words. */
export const spaced = (key) => key.replace(/(?<=[a-z\d])[A-Z]/g, (letter) => ` ${letter}`).toLowerCase();

export const capitalized = (text) => text.charAt(0).toUpperCase() + text.slice(1);

export function someOf(names, most) {
  return names.slice(0, most).join(", ") + (names.length > most ? ` and ${number(names.length - most)} more` : "");
}

export const dotted = (...facts) => facts.filter(Boolean).join(" · ");

/** A moment in the reader's time zone, with the day unless that is the same as `now`'s. */
export function clock(moment, now) {
  const date = new Date(moment);
  const day = date.toDateString() === new Date(now).toDateString() ? {} : { month: "short", day: "numeric" };
  return date.toLocaleString("en-GB", { ...day, hour: "2-digit", minute: "2-digit" }).replace(",", "");
}

/** A moment in the reader's time zone, with its day. */
export function dated(moment) {
  const fields = { weekday: "short", month: "short", day: "numeric", hour: "2-digit", minute: "2-digit" };
  const year = new Date(moment).getFullYear() === new Date().getFullYear() ? {} : { year: "numeric" };
  return new Date(moment).toLocaleString("en-GB", { ...fields, ...year }).replaceAll(",", "");
}

/** When a reservation or a maintenance holds. A node's mark may give no start, and gives no end. */
export function period({ start, end }) {
  if (!end) return `${start ? `from ${dated(start)} ` : ""}until the mark is taken off`;
  const isOneDay = new Date(start).toDateString() === new Date(end).toDateString();
  return `${dated(start)} to ${isOneDay ? clock(end, start) : dated(end)}`;
}

export const zoneName = () => new Intl.DateTimeFormat().resolvedOptions().timeZone;
