// The pool as a whole: its totals, its nodes and its users.

import { link } from "./api.js";
import { $, h, show } from "./dom.js";
import { badge, bar, counted, percent, rough, short, size, whole } from "./words.js";

const FEW = 8;
const RESOURCES = [
  { field: "cpus", state: "cpus", name: "Cores", unit: whole },
  { field: "memory_mb", state: "memory", name: "Memory", unit: size },
  { field: "gpus", state: "gpus", name: "GPUs", unit: whole },
];

const sum = (rows, field) => rows.reduce((total, it) => total + it[field], 0);
const offered = (nodes) => RESOURCES.filter((it) => it.field !== "gpus" || sum(nodes, "gpus"));

export function showPool(pool, all) {
  document.title = `${pool.name} · Roost`;
  show($("pool-name"), pool.name);
  show($("user"), pool.user, pool.shared && pool.manager && " (manager)");
  const up = pool.nodes.filter((it) => it.state !== "down");
  show(
    $("totals"),
    offered(pool.nodes).map((it) => resourceTile(it, up)),
    ["running", "waiting", "held"].map((state) => jobTile(state, pool.jobs[state])),
  );
  show($("nodes-up"), `${whole(up.length)} of ${whole(pool.nodes.length)} up`);
  const nodes = pool.nodes.length > FEW ? pool.nodes.toSorted((a, b) => (a.state === "up") - (b.state === "up")) : pool.nodes;
  const resources = offered(pool.nodes);
  show(
    $("nodes"),
    some(nodes, "nodes", all, (it) => node(it, resources)),
    !nodes.length && h("p.blank", "No node runs jobs yet. ", h("code", "roost invite"), " shows how to add one."),
  );
}

export function showUsers(users, all) {
  const most = Math.max(0, ...users.map((it) => it.core_s));
  show(
    $("users"),
    some(users, "users", all, (it) => user(it, most)),
    !users.length && h("p.blank", "Nobody has run a job yet."),
  );
}

function some(rows, name, all, row) {
  const isAll = all === name;
  return [
    h("ul.rows", (isAll ? rows : rows.slice(0, FEW)).map(row)),
    rows.length > FEW && h("a.more", { href: link({ all: isAll ? null : name }) }, isAll ? "Show fewer" : `Show all ${whole(rows.length)}`),
  ];
}

function resourceTile({ field, state, name, unit }, nodes) {
  const [used, total] = [sum(nodes, `used_${field}`), sum(nodes, field)];
  return h(
    "div.card.tile",
    { key: state },
    h("span.quiet", `${name} in use`),
    h("p", h("b", used ? unit(used) : "0"), h("span.quiet", ` of ${unit(total)}`)),
    bar([[state, used]], total),
  );
}

function jobTile(state, number) {
  const href = link({ view: "jobs", state, q: null, batch: null, dag: null, owner: null, start: null });
  return h(
    "a.card.tile",
    { key: state, href },
    h("span.quiet.swatch", { "data-state": state }, state[0].toUpperCase() + state.slice(1)),
    h("p", h("b", whole(number)), h("span.quiet", number === 1 ? " job" : " jobs")),
  );
}

function node(it, resources) {
  const meter = ({ field, state, name, unit }) => {
    const [used, total] = [it[`used_${field}`], it[field]];
    const figures = field === "memory_mb" ? `${whole(percent(used, total))}% of ${unit(total)}` : `${used}/${total} ${name.replace("Cores", "cores")}`;
    return h("div", total > 0 && [bar([[state, used]], total), h("small", { title: name }, figures)]);
  };
  const href = link({ view: "jobs", state: "running", q: it.name, batch: null, dag: null, owner: null, start: null });
  return h(
    "li",
    { key: it.name },
    h(
      "div.split",
      h("a.cut", { href }, it.name),
      it.state === "up" ? h("small", it.jobs ? counted(it.jobs, "job") : "idle") : badge(it.state === "down" ? "failed" : "held", it.state),
    ),
    h("div.meters", resources.map(meter)),
    it.note && h("small.note", it.note),
  );
}

function user(it, most) {
  const hours = (seconds) => (seconds < 3600 ? rough(+(seconds / 3600).toFixed(2)) : short(seconds / 3600));
  const now = [it.cpus && counted(it.cpus, "core"), it.gpus && counted(it.gpus, "GPU")].filter(Boolean).join(" and ");
  const facts = [now && `${now} now`, it.jobs.waiting && `${whole(it.jobs.waiting)} waiting`, it.gpu_s && `${hours(it.gpu_s)} GPU-hours`];
  return h(
    "li",
    { key: it.name },
    h("div.split", h("a.cut", { href: link({ owner: it.name, start: null }) }, it.name), h("small", h("b", hours(it.core_s)), " core-hours")),
    bar([["cpus", it.core_s]], most),
    h("small", facts.filter(Boolean).join(" · ") || counted(it.runs, "run")),
  );
}
