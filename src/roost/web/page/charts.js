// Utilisation and queue length over time. The pointer or the arrow keys pick a moment, which both legends then show.

import { $, h, show } from "./dom.js";
import { clock, day, moment, percent, short, whole } from "./words.js";

const [LEFT, RIGHT, TOP, BOTTOM] = [40, 6, 8, 22];
const SHORTEST_S = 180;
const TICKS_S = [60, 120, 300, 600, 1800, 3600, 7200, 14400, 21600, 43200, 86400, 172800, 432000];

const used = (name) => (point) => percent(point[`used_${name}`], point[name]);
const CHARTS = {
  use: {
    label: (value) => `${whole(value)}%`,
    series: [
      { name: "Cores", state: "cpus", read: used("cpus"), filled: true },
      { name: "Memory", state: "memory", read: used("memory_mb") },
      { name: "GPUs", state: "gpus", read: used("gpus"), needs: "gpus" },
    ],
  },
  queue: {
    label: short,
    series: [
      { name: "Waiting", state: "waiting", read: (it) => it.waiting, filled: true },
      { name: "Running", state: "running", read: (it) => it.running },
      { name: "Held", state: "held", read: (it) => it.held },
    ],
  },
};

let trend, points, first, picked;

export function showTrend(fresh) {
  trend = fresh;
  const middles = trend.points.map((it) => ({ ...it, at: it.at + trend.period_s / 2 }));
  points = middles.filter((it) => it.at < trend.at && it.at >= trend.at - trend.span_s);
  points.push({ ...trend.now, at: trend.at });
  first = Math.min(points[0].at, trend.at - SHORTEST_S);
  draw();
}

const nearest = (at) => points.reduce((best, it) => (Math.abs(it.at - at) < Math.abs(best.at - at) ? it : best));

function draw() {
  if (trend) for (const [name, chart] of Object.entries(CHARTS)) drawChart(name, chart);
}

function drawChart(name, { label, series: all }) {
  const box = $(`${name}-chart`);
  const [width, height] = [box.clientWidth, box.clientHeight];
  if (!width) return;
  const series = all.filter(({ needs }) => !needs || points.some((it) => it[needs]));
  const most = name === "use" ? 100 : roundUp(Math.max(...series.flatMap(({ read }) => points.map(read))));
  const x = (at) => (LEFT + ((at - first) / (trend.at - first)) * (width - LEFT - RIGHT)).toFixed(1);
  const y = (value) => (height - BOTTOM - (value / most) * (height - BOTTOM - TOP)).toFixed(1);
  const chosen = picked ? nearest(picked) : points.at(-1);

  const plot = ({ state, read, filled }) => {
    const lines = unbroken().map((run) => [run, run.map((it) => `${x(it.at)},${y(read(it))}`).join("L")]);
    const area = lines.map(([run, line]) => `M${x(run[0].at)},${y(0)}L${line}V${y(0)}Z`);
    return h(
      "g",
      { "data-state": state },
      filled && h("path.area", { d: area.join("") }),
      h("path.line", { d: lines.map(([, line]) => `M${line}h0`).join("") }),
      h("circle", { cx: x(chosen.at), cy: y(read(chosen)), r: 3 }),
    );
  };
  const rule = (value) => [
    h("line.rule", { x1: LEFT, x2: width - RIGHT, y1: y(value), y2: y(value) }),
    h("text", { x: LEFT - 8, y: y(value), dy: 4, "text-anchor": "end" }, label(value)),
  ];
  const tick = ([at, text]) => x(at) < width - 20 && h("text", { x: x(at), y: height - 4, "text-anchor": "middle" }, text);
  const cursor = picked && h("line.cursor", { x1: x(chosen.at), x2: x(chosen.at), y1: TOP, y2: y(0) });
  show(box, h("svg", { width, height }, [0, most / 2, most].map(rule), ticks(width).map(tick), series.toReversed().map(plot), cursor));

  const figure = name === "use" ? label : whole;
  show(
    $(`${name}-legend`),
    picked && h("span.quiet", moment(chosen.at, "2-digit")),
    series.map((it) => h("span.swatch", { key: it.state, "data-state": it.state }, `${it.name} `, h("b", figure(it.read(chosen))))),
  );
}

// The line is broken where the server was away.
function unbroken() {
  const runs = [];
  points.forEach((it, at) => (at && it.at - points[at - 1].at < 1.6 * trend.period_s ? runs.at(-1).push(it) : runs.push([it])));
  return runs;
}

function roundUp(value) {
  const power = 10 ** Math.floor(Math.log10(Math.max(value, 1)));
  return [1, 2, 3, 4, 6, 8, 10].map((it) => it * power).find((it) => it >= value && it % 2 === 0);
}

function ticks(width) {
  const step = TICKS_S.find((it) => (trend.at - first) / it < width / 70) ?? TICKS_S.at(-1);
  const zone = new Date().getTimezoneOffset() * 60;
  const found = [];
  for (let at = Math.ceil((first - zone) / step) * step + zone; at < trend.at; at += step) {
    found.push([at, (at - zone) % 86400 ? clock(at) : day(at)]);
  }
  return found;
}

function pick(at) {
  picked = at;
  draw();
}

for (const box of document.querySelectorAll(".chart")) {
  new ResizeObserver(draw).observe(box);
  box.onpointerleave = box.onblur = () => pick(null);
  box.onpointermove = ({ clientX }) => {
    const share = (clientX - box.getBoundingClientRect().left - LEFT) / (box.clientWidth - LEFT - RIGHT);
    if (trend) pick(first + share * (trend.at - first));
  };
  box.onkeydown = ({ key }) => {
    const step = { ArrowLeft: -1, ArrowRight: 1 }[key];
    if (step && trend) pick(points[points.indexOf(nearest(picked ?? trend.at)) + step]?.at ?? picked);
  };
}
