// Polls the API into `data`, keeps the reader's choices in `view`, and draws the page from the two.

import { domainList, inNaturalOrder, levelsOf, resourcesOf } from "./devices.js";
import { h, render } from "./dom.js";
import { gangList } from "./gangs.js";
import { condition, identity, notices, summary } from "./summary.js";

const POLL_MS = 2000;
const PATIENCE_MS = 8000;
const MS_PER_NODE = 2; // the list of nodes is the costly one: at 5,000 it is read every ten seconds

const data = { status: null, gangs: [], nodes: [], open: null, failure: "", heardAt: null };
const view = { gang: gangInAddress(), paused: false, shown: new Map(), domains: new Map() };
const element = (id) => document.getElementById(id);
let nodesDueAt = 0;

async function get(path) {
  const response = await fetch(`api/v1/${path}`, { signal: AbortSignal.timeout(PATIENCE_MS) });
  if (!response.ok) throw Object.assign(new Error(`HTTP ${response.status}`), { status: response.status });
  return response.json();
}

async function readOpenGang() {
  const asked = view.gang;
  let gang = null;
  try {
    if (asked) gang = await get(`gangs/${asked.split("/").map(encodeURIComponent).join("/")}`);
  } catch (error) {
    if (error.status !== 404) throw error;
  }
  if (asked === view.gang) data.open = gang;
}

async function refresh() {
  try {
    const status = await get("status");
    const gangs = (await get("gangs")).items;
    let nodes = data.nodes;
    if (performance.now() >= nodesDueAt) {
      nodes = inNaturalOrder((await get("nodes")).items);
      nodesDueAt = performance.now() + nodes.length * MS_PER_NODE;
    }
    await readOpenGang();
    Object.assign(data, { status, gangs, nodes, failure: "", heardAt: new Date() });
  } catch (error) {
    data.failure = error.status ? error.message : error.name === "TimeoutError" ? "timed out" : "no connection";
    nodesDueAt = 0;
  }
}

async function poll() {
  try {
    // A tab that nobody looks at costs the scheduler nothing.
    if (!view.paused && !document.hidden) {
      await refresh();
      draw();
    }
  } finally {
    setTimeout(poll, POLL_MS);
  }
}

/** Fill a menu, keep what was chosen, and return it. */
function choice(id, options) {
  const menu = element(id);
  render(menu, options.map(([value, label]) => h("option", { key: value, value, title: value }, label)));
  menu.hidden = options.length === 0;
  return menu.value;
}

function draw() {
  const levels = levelsOf(data.nodes).map((level) => [level, `By ${level.split("/").pop()}`]);
  Object.assign(view, {
    resource: choice("resource", resourcesOf(data.status).map((name) => [name, name])),
    level: choice("level", levels.length ? [...levels, ["", "Ungrouped"]] : []),
    only: element("only").value,
    gangFilter: element("gang-filter").value.trim().toLowerCase(),
    nodeFilter: element("node-filter").value.trim().toLowerCase(),
  });
  const state = condition(data, view.paused);
  const [tone, word] = state;
  document.title = tone === "good" ? "Gangway" : `${word} · Gangway`;
  document.body.classList.toggle("stale", tone === "bad");
  render(element("condition"), h("span", { class: `badge ${tone}` }, word));
  render(element("pause"), view.paused ? "Resume" : "Pause");
  render(element("identity"), identity(data));
  render(element("notices"), notices(data, state));
  render(element("summary"), summary(data, view));
  render(element("gangs"), gangList(data, view));
  render(element("domains"), domainList(data, view));
}

function gangInAddress() {
  return new URLSearchParams(location.hash.slice(1)).get("gang") ?? "";
}

function openGang(key) {
  view.gang = key;
  data.open = null;
  history.replaceState(null, "", key ? `#gang=${encodeURIComponent(key).replaceAll("%2F", "/")}` : location.pathname);
  draw();
  readOpenGang().then(draw, () => {}); // the next poll reports a failure
}

document.addEventListener("click", (event) => {
  const button = event.target.closest("button");
  if (!button) return;
  const { gang, domain, more } = button.dataset;
  if (gang) return openGang(gang === view.gang ? "" : gang);
  if (domain) view.domains.set(domain, button.getAttribute("aria-expanded") !== "true");
  if (more) view.shown.set(more, (view.shown.get(more) ?? 0) + 1);
  if (button.id === "pause") view.paused = !view.paused;
  draw();
});
document.addEventListener("keydown", (event) => {
  if (event.key === "Escape" && view.gang && !event.target.matches("input, select")) openGang("");
});
document.addEventListener("input", draw);
document.addEventListener("change", draw);
window.addEventListener("hashchange", () => openGang(gangInAddress()));

draw();
poll();
