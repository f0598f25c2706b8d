// Reads the status API.

import { linkedGang } from "./link.js";
import { byName } from "./words.js";

const PATIENCE_MS = 8000;
const USAGE_MS = 30_000;
const MS_PER_NODE = 2; // the list of nodes is the costly one: at 5,000 it is read every ten seconds

let nodesDueAt = 0;
let usageDueAt = 0;

async function get(path) {
  const response = await fetch(`api/v1/${path}`, { signal: AbortSignal.timeout(PATIENCE_MS) });
  if (!response.ok) throw Object.assign(new Error(`HTTP ${response.status}`), { status: response.status });
  return response.json();
}

async function getUnlessGone(path) {
  try {
    return await get(path);
  } catch (error) {
    if (error.status === 404) return null;
    throw error;
  }
}

/** The open gang and the open node in full. Only what the lists hold is asked for: a link may say anything. */
export async function readDetails(link, { gangs, nodes }) {
  const listed = linkedGang(link, gangs);
  const isNode = nodes.some((node) => node.name === link.node);
  return {
    gang: listed ? await getUnlessGone(`gangs/${listed.id}`) : null,
    node: isNode ? await getUnlessGone(`nodes/${encodeURIComponent(link.node)}`) : null,
  };
}

/** What has changed since `old`: everything, or only `failure`. */
export async function readAll(link, old) {
  try {
    const status = await get("status");
    const gangs = (await get("gangs")).items;
    const pods = (await get("waiting-pods")).items;
    const teams = (await get("teams")).items;
    const calendar = (await get("calendar")).items;
    const interventions = (await get("interventions")).items;
    let nodes = old.nodes;
    const roleChanged = status.leader !== old.status?.leader || status.synced !== old.status?.synced;
    if (roleChanged || performance.now() >= nodesDueAt) {
      nodes = (await get("nodes")).items.map(withCpu).sort((a, b) => byName(a.name, b.name));
      nodesDueAt = performance.now() + nodes.length * MS_PER_NODE;
    }
    let usage = old.usage;
    if (performance.now() >= usageDueAt) {
      usage = (await get("usage")).items;
      usageDueAt = performance.now() + USAGE_MS;
    }
    const details = await readDetails(link, { gangs, nodes });
    const lists = { gangs, pods, teams, usage, calendar, interventions, nodes };
    return { status, ...lists, ...details, failure: "", heardAt: new Date() };
  } catch (error) {
    nodesDueAt = usageDueAt = 0;
    return { failure: error.status ? error.message : error.name === "TimeoutError" ? "timed out" : "no connection" };
  }
}

/** The page shows cores as one more kind of device, so that nodes without any other have their place too. */
function withCpu(node) {
  const cpu = Object.fromEntries(Object.entries(node.milliCpu).map(([state, millis]) => [state, millis / 1000]));
  return { ...node, devices: { ...node.devices, cpu } };
}
