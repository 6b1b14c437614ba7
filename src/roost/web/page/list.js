// The list of batches or jobs. The server filters and pages, so the page never holds more than it shows.

import { go, link, place, readId, search } from "./api.js";
import { $, h, show } from "./dom.js";
import { badge, bar, baseName, capital, duration, moment, whole } from "./words.js";

const PAGE = 25;
const STATES = ["running", "waiting", "held", "failed", "succeeded"];
const PARTS = ["succeeded", "failed", "removed", "running", "held", "waiting"];

const earlier = new Map(); // For the start of a page, that of the page before.
let viewer;

export function showControls(user = viewer) {
  viewer = user;
  const { view, state, owner, batch, dag, q = "" } = place();
  const choice = (text, isOn, changes) =>
    h("a", { key: text, href: link({ ...changes, start: null }), "aria-current": isOn && "true" }, text);
  const narrowed = (text, name) => h("a.narrowed", { href: link({ [name]: null, start: null }), title: "Drop this filter" }, text);
  show($("kinds"), choice("Batches", view !== "jobs", { view: null, batch: null }), choice("Jobs", view === "jobs", { view: "jobs" }));
  show(
    $("filters"),
    choice("All", !state, { state: null }),
    STATES.map((it) => choice(capital(it), it === state, { state: it })),
    h("span.gap"),
    batch && narrowed(`Batch ${batch}`, "batch"),
    dag && narrowed(`DAG ${dag}`, "dag"),
    owner && owner !== viewer && narrowed(owner, "owner"),
    viewer && choice("Mine", owner === viewer, { owner: owner === viewer ? null : viewer }),
  );
  $("search").placeholder = view === "jobs" ? "Name, owner, arguments, node or id" : "Name, owner or id";
  if (document.activeElement !== $("search")) $("search").value = q;
}

export async function loadList(signal, isRefresh) {
  const { view, q, state, owner, batch, dag, start } = place();
  const kind = view === "jobs" ? "jobs" : "batches";
  const table = kind === "jobs" ? jobTable : batchTable;
  const id = readId(q ?? "");
  const shortcut = id && h("a.more", { key: "open", href: link({ open: id }) }, `Open ${id} `, h("kbd", "Enter"));
  const partly = (rows) => isRefresh || show($("list"), shortcut, table(rows), h("p.blank", { role: "status" }, "Searching…"));
  const { rows, next } = await search(kind, { q, state, owner, batch, dag, start, limit: PAGE }, signal, partly);
  earlier.set(next, start);
  const turn = (text, isThere, to) => h("a.button", { key: text, href: link({ start: isThere ? to : start }), "aria-disabled": !isThere && "true" }, text);
  show(
    $("list"),
    shortcut,
    rows.length ? table(rows) : nothing(kind, q || state || owner || batch || dag || start, q),
    (start || next) && h("nav.buttons", { key: "pages", "aria-label": "Pages" }, turn("First", start, null), turn("Previous", start, earlier.get(start)), turn("Next", next, next)),
  );
}

function nothing(kind, isFiltered, text) {
  if (isFiltered) {
    const wider = kind === "batches" && text && h("a", { href: link({ view: "jobs", start: null }) }, "Search the jobs’ arguments too");
    return h("div.blank", h("h3", `No ${kind} match`), wider);
  }
  const examples = ["roost submit --array 10 -- echo {}", "condor_submit job.sub", "qsub job.sh"];
  return h(
    "div.blank",
    h("h3", "No jobs yet"),
    h("p", "Submit some in any of these ways, and they appear here at once."),
    h("pre", examples.map((it) => h("span.typed", it))),
  );
}

function table(kind, titles, rows) {
  return h(`table.${kind}`, { key: kind }, h("thead", h("tr", titles.map((it) => h("th", { scope: "col" }, it)))), h("tbody", rows));
}

const opener = (id) => h("td", h("a.id", { href: link({ open: id }) }, id));

export function jobTable(jobs) {
  const row = (it) =>
    h(
      "tr",
      { key: it.id },
      opener(it.id),
      h("td.cut", h("b", it.name ?? baseName(it.program)), " ", h("span.quiet", it.arguments)),
      h("td.cut", it.owner),
      h("td", badge(it.state)),
      h("td.cut", it.node),
      h("td.quiet", it.run_s != null && duration(it.run_s)),
    );
  return table("jobs", ["Job", "Name", "Owner", "State", "Node", "Run time"], jobs.map(row));
}

function batchTable(batches) {
  const row = (it) =>
    h(
      "tr",
      { key: it.id },
      opener(it.id),
      h("td.cut", h("b", it.name), it.nodes && h("span.tag", "DAG")),
      h("td.cut", it.owner),
      h("td", badge(stateOf(it))),
      h("td", progress(it)),
      h("td.quiet", moment(it.submitted_at)),
    );
  return table("batches", ["Batch", "Name", "Owner", "State", "Progress", "Submitted"], batches.map(row));
}

export const stateOf = (batch) =>
  batch.removed ? "removed" : ["running", "held", "waiting", "failed"].find((it) => batch[it]) ?? "succeeded";

// A DAG's is counted in nodes.
export function progress(batch) {
  let counts = { ...batch, removed: 0 };
  if (batch.nodes) counts = { ...batch.nodes, running: batch.removed ? 0 : batch.nodes.queued };
  else if (batch.removed) counts = { ...batch, failed: 0, removed: batch.failed };
  const parts = PARTS.filter((it) => counts[it]);
  const others = parts.filter((it) => it === "failed" || it === "removed" || (it === "held" && counts.held < counts.size));
  return h(
    "div.progress",
    { title: parts.map((it) => `${whole(counts[it])} ${it}`).join(", ") },
    bar(parts.filter((it) => it !== "waiting").map((it) => [it, counts[it]]), counts.size),
    h("small", `${whole(counts.succeeded)} of ${whole(counts.size)} done`, others.map((it) => [" · ", h("em", { "data-state": it }, `${whole(counts[it])} ${it}`)])),
  );
}

let typing;
$("search").oninput = ({ target }) => {
  clearTimeout(typing);
  typing = setTimeout(() => go({ q: target.value, start: null }, { replace: true }), 120);
};
$("search").onkeydown = (event) => {
  const id = readId(event.target.value);
  if (event.key === "Enter" && id) {
    event.preventDefault();
    go({ open: id });
  }
};
