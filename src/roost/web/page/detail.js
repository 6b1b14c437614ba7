// One batch, job or DAG, in a panel over the page: why it is as it is, and what can be done about it.

import { Refusal, ask, go, link, place, readId, search } from "./api.js";
import { $, h, show } from "./dom.js";
import { graph } from "./graph.js";
import { jobTable, progress, stateOf } from "./list.js";
import { badge, bar, baseName, capital, counted, duration, moment, rough, size, whole } from "./words.js";

const FEW = 8;
const EVENTS = {
  submitted: ["Submitted", "waiting"],
  first_started: ["First started", "running"],
  placed: ["Given a node", "running"],
  started: ["Started", "running"],
  held: ["Held", "held"],
  suspended: ["Suspended", "suspended"],
  queued_again: ["Queued again", "waiting"],
};
const MEASURES = [
  ["cpus", "Cores", (it) => rough(+it.toFixed(2)), "cpus"],
  ["memory_mb", "Memory", size, "memory"],
  ["time_s", "Time", duration, "waiting"],
  ["disk_mb", "Disk", size, "waiting"],
  ["gpus", "GPUs", whole, "gpus"],
];

let said = {}; // The outcome of the last action, and whose it is.
let isRunning = false;

export const showsRunningJob = () => $("detail").open && isRunning;

export async function loadDetail(signal, isRefresh) {
  const [dialog, id] = [$("detail"), readId(place().open ?? "")];
  if (!id) return dialog.close();
  if (said.on !== id) said = { on: id };
  if (!dialog.open) {
    show(dialog, frame(id, heading(id), h("p.blank", "Loading…")));
    dialog.showModal();
  }
  const content = await contentOf(id, signal).catch((error) => {
    if (!(error instanceof Refusal)) throw error;
    return [heading(id), h("p.notice", capital(error.message))];
  });
  signal.throwIfAborted();
  const output = dialog.querySelector(".output");
  const isAtEnd = !isRefresh || !output || output.scrollTop + output.clientHeight >= output.scrollHeight - 4;
  show(dialog, frame(id, content));
  if (isAtEnd) dialog.querySelector(".output")?.scrollTo(0, 1e9);
  if (!dialog.contains(document.activeElement) && !$("confirm").open) dialog.firstChild.focus();
}

const frame = (id, ...content) => h("div.sheet", { key: id, tabindex: -1, autofocus: true }, content);

async function contentOf(id, signal) {
  const get = (path, parameters) => ask(path, parameters, { signal });
  isRunning = false;
  if (!id.includes(".")) {
    const [{ batches }, { rows }] = await Promise.all([get("batches", { batch: id }), search("jobs", { batch: id, limit: FEW }, signal)]);
    if (batches[0]?.size !== 1 || !rows.length) return batchView(id, await get(`jobs/${id}/why`), batches[0], rows);
    id = rows[0].id;
  }
  const [job, why] = await Promise.all([get(`jobs/${id}`), get(`jobs/${id}/why`)]);
  const orWhyNot = (error) => (error instanceof Refusal ? { refusal: error.message } : Promise.reject(error));
  const stream = place().stream ?? (why.state === "failed" && why.stderr ? "stderr" : "stdout");
  const isDag = job.dag_nodes != null;
  const [dag, output] = await Promise.all([
    isDag && get(`jobs/${id}/dag`).catch(orWhyNot),
    !isDag && job.starts > 0 && get(`jobs/${id}/output`, { stream }).catch(orWhyNot),
  ]);
  isRunning = why.state === "running" && !isDag;
  const cluster = id.split(".")[0];
  return [
    heading(id, job.name ?? baseName(job.program), why.state, { [why.state === "suspended" ? "running" : why.state]: 1 }),
    dag && dagView(cluster, dag),
    reason(why),
    groups(why),
    h("div.pair", timeline(job, why), !isDag && use(job)),
    output && outputView(output, stream),
    facts(job, cluster),
  ];
}

function batchView(id, why, batch, jobs) {
  return [
    heading(id, batch.name, stateOf(batch), batch),
    section("progress", "Progress", progress(batch), h("p", why.cause)),
    groups(why),
    section("jobs", ["Jobs", listLink(`List all ${whole(batch.size)}`, { batch: id })], jobTable(jobs)),
  ];
}

function heading(id, name, state, counts = {}) {
  const button = (action, isUseful) =>
    h(action === "remove" ? "button.danger" : "button", { key: action, "data-do": action, "data-id": id, "aria-disabled": !isUseful && "true" }, capital(action));
  const isQueued = counts.waiting || counts.running || counts.held;
  return [
    h(
      "header",
      { key: "header" },
      h("h2.cut", { id: "detail-title" }, h("span.quiet", id), " ", name),
      state && badge(state),
      h("span.gap"),
      isQueued ? [button("hold", counts.waiting || counts.running), button("release", counts.held), button("remove", true)] : null,
      h("button.plain", { key: "close", "data-do": "close" }, "Close ", h("kbd", { "aria-hidden": "true" }, "Esc")),
    ),
    h("div", { key: "said", role: "status" }, said.text && h(said.isBad ? "p.notice" : "p.notice.good", said.text)),
  ];
}

const section = (key, title, ...content) => h("section", { key }, h("h3", title), content);
const listLink = (text, filter) =>
  h("a", { href: link({ view: "jobs", open: null, q: null, state: null, owner: null, batch: null, dag: null, start: null, ...filter }) }, text);

function told(why) {
  return [
    h("p.cause", why.cause),
    why.evidence.length > 0 && h("ul.evidence", why.evidence.map((it) => h("li", it))),
    why.next.map((it) => h("p.step", h("span.quiet", it.purpose), h("code", it.command))),
  ];
}

const reason = (why) => section("why", "Why", h("div.reason", { "data-state": why.state }, told(why)));

function groups(why) {
  const group = (it) =>
    h(
      "div.reason",
      { key: it.id, "data-state": it.state },
      h("small", `${counted(it.jobs, `${it.state} job`)}${it.jobs > 1 ? ", such as " : ": "}`, h("a", { href: link({ open: readId(it.id) }) }, it.id)),
      told(it),
      it.stderr && h("pre", it.stderr.lines.join("\n")),
    );
  return why.groups.length > 0 && section("groups", "Jobs by cause", why.groups.map(group));
}

function dagView(cluster, dag) {
  return section(
    "graph",
    ["Nodes", listLink("List their jobs", { dag: cluster })],
    dag.refusal ? h("p.quiet", capital(dag.refusal)) : graph(cluster, dag),
    dag.trouble && h("p.notice", dag.trouble),
    dag.failures?.map((it) => h("div.reason", { "data-state": "failed" }, h("p", h("b", it.name), ` failed: ${it.why}`))),
  );
}

function timeline(job, why) {
  const entry = ({ event, at }, number) => {
    const [text, state] = EVENTS[event] ?? [capital(why.state), why.state];
    const later = number > 0 && at - job.timeline[number - 1].at;
    return h("li.swatch", { "data-state": state }, h("span", text), h("span.quiet", later > 0 && `${duration(later)} later`), h("time", moment(at, "2-digit")));
  };
  const estimate = why.starts_at && h("li.swatch", { "data-state": "idle" }, h("span", "Should start"), h("span"), h("time", moment(why.starts_at)));
  return section("timeline", "Timeline", h("ol.timeline", job.timeline.map(entry), estimate));
}

function use({ requested, used }) {
  const row = ([field, name, unit, state]) => {
    const [asked, taken] = [requested[field], used[field]];
    if (!asked && taken == null) return null;
    const figures = taken == null ? `${unit(asked)} requested` : [h("b", unit(taken)), asked ? ` of ${unit(asked)}` : ", with no limit"];
    return h("li", h("div.split", name, h("small", figures)), taken != null && asked > 0 && bar([[taken > asked * 1.05 ? "failed" : state, taken]], asked));
  };
  return section("use", "Use against request", h("ul.use", MEASURES.map(row)));
}

function outputView(output, stream) {
  const tab = (it) => h("a", { href: link({ stream: it }), "aria-current": it === stream && "true" }, it);
  return section(
    "output",
    ["End of its output", h("span.chips", ["stdout", "stderr"].map(tab))],
    output.text ? h("pre.output", { tabindex: 0, "aria-label": stream }, output.text) : h("p.quiet", capital(output.refusal ?? "it is empty")),
  );
}

function facts(job, cluster) {
  const rows = [
    ["Command", h("code", [job.program, job.arguments].join(" ").trim())],
    ["Folder", job.folder && h("code", job.folder)],
    ["Owner", job.owner],
    ["Queue", job.queue],
    ["Node", job.node],
    ["Runs", job.starts > 1 && whole(job.starts)],
    ["Batch", job.batch_size > 1 && h("a", { href: link({ open: cluster }) }, `${cluster}, of ${counted(job.batch_size, "job")}`)],
    ["DAG", job.dag && h("a", { href: link({ open: job.dag }) }, job.dag)],
  ];
  return section("facts", "Details", h("dl", rows.filter(([, value]) => value).map(([name, value]) => [h("dt", name), h("dd", value)])));
}

export async function act(action, id) {
  const past = { hold: "Held", release: "Released", remove: "Removed" }[action];
  await tell(async () => {
    const { done } = await ask(`jobs/${id}/${action}`, {}, { method: "POST" });
    return done ? `${past} ${counted(done, "job")}.` : `There was nothing to ${action}.`;
  });
}

export async function openNode(name) {
  await tell(async () => {
    const { rows } = await search("jobs", { dag: readId(place().open).split(".")[0], dag_node: name, limit: 1 });
    return rows.length ? go({ open: rows[0].id.split(".")[0] }) : `The node ${name} has no job yet.`;
  });
}

async function tell(work) {
  const { on } = said;
  try {
    said = { on, text: await work() };
  } catch (error) {
    said = { on, text: `${capital(error.message)}.`, isBad: true };
  }
}
