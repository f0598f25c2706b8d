// The reader's choices live in the address, so that a link shows what its sender saw.

const KEYS = ["gang", "id", "pods", "node", "device", "by", "only", "find", "findNode"];

export function readLink() {
  const given = new URLSearchParams(location.hash.slice(1));
  return Object.fromEntries(KEYS.map((key) => [key, given.get(key) ?? ""]));
}

export function writeLink(link) {
  const chosen = new URLSearchParams(KEYS.filter((key) => link[key]).map((key) => [key, link[key]]));
  const hash = chosen.toString().replaceAll("%2F", "/");
  history.replaceState(null, "", location.pathname + location.search + (hash && `#${hash}`));
}

export const nameOf = ({ namespace, name }) => `${namespace}/${name}`;

/** Two gangs can share a name. Only then does a link need the id. */
export function linkTo(gang, gangs) {
  const isShared = gangs.some((other) => other.id !== gang.id && nameOf(other) === nameOf(gang));
  return { gang: nameOf(gang), id: isShared ? gang.id : "", pods: "" };
}

export function linkedGang(link, gangs) {
  return link.gang ? gangs.find((gang) => nameOf(gang) === link.gang && (!link.id || gang.id === link.id)) : undefined;
}
