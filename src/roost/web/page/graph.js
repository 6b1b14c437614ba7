// A DAG, drawn downwards in layers. A layer too wide for names becomes a block of squares, whose edges are drawn as
// one; a node's own edges show while it has the pointer or the focus. So thousands of nodes fit on a screen.

import { h, show } from "./dom.js";
import { capital, whole } from "./words.js";

const [WIDTH, MARGIN, MOST_NAMED, CELL, COLUMNS] = [760, 8, 7, 16, 44];
const LOOKS = {
  done: ["succeeded", "done"],
  error: ["failed", "failed"],
  futile: ["removed", "will not run"],
  not_ready: ["idle", "not ready"],
  ready: ["waiting", "waiting"],
  prerun: ["running", "running"],
  postrun: ["running", "running"],
  submitted: ["waiting", "waiting"],
};

const lookOf = (node) => (node.state === "submitted" && node.job ? [node.job, node.job] : LOOKS[node.state]);

let drawn; // The layout of the DAG that is shown, which is made once.

export function graph(id, dag) {
  const counts = new Map();
  const each = dag.nodes.length ? dag.nodes.map((it) => [lookOf(it), 1]) : Object.entries(dag.counts).map(([state, n]) => [state === "submitted" ? ["running", "queued"] : LOOKS[state], n]);
  for (const [[state, text], number] of each) if (number) counts.set(text, [state, number + (counts.get(text)?.[1] ?? 0)]);
  const entry = ([text, [state, number]]) =>
    h(dag.nodes.length ? "button.plain.swatch" : "span.swatch", { key: text, "data-state": state, "data-do": "next-node" }, `${capital(text)} `, h("b", whole(number)));
  const legend = h("div.legend", { title: dag.nodes.length > 0 && "Go to the next such node" }, [...counts].sort().map(entry));
  if (!dag.nodes.length) return [legend, h("p.quiet", "This DAG is too large to draw. Its jobs can be listed and searched.")];
  if (drawn?.id !== id || drawn.spots.length !== dag.nodes.length) drawn = { id, current: null, ...layOut(dag) };
  drawn.nodes = dag.nodes;
  const svg = h(
    "svg",
    { viewBox: `0 0 ${WIDTH} ${drawn.height}`, role: "group", "aria-label": "The DAG’s nodes. Arrow keys move, and Enter opens a node’s job." },
    h("path.edges", { d: drawn.edges }),
    drawn.blocks.map((it) => h("rect.block", { x: it.x - it.width / 2, y: it.y, width: it.width, height: it.height, rx: 6 })),
    h("path.own", { d: ownEdges(drawn.lit) }),
    dag.nodes.map(drawNode),
  );
  return [legend, h("div.graph", svg), h("p.quiet.caption", caption(drawn.lit))];
}

function drawNode(node, number) {
  const { x, y, width, height, block } = drawn.spots[number];
  const [state, text] = lookOf(node);
  const room = Math.floor((width - 12) / 6.6);
  const isStop = number === (drawn.current ?? drawn.layers[0][0]);
  return h(
    "g.node",
    { "data-state": state, "data-node": number, "data-do": "open-node", "data-name": node.name, role: "button", tabindex: isStop ? 0 : -1, "aria-label": `${node.name}: ${text}` },
    h(block ? "rect.solid" : "rect", { x: x - width / 2, y, width, height, rx: block ? 3 : 7 }),
    !block && h("text", { x, y: y + height / 2 + 4 }, node.name.length > room ? `${node.name.slice(0, room - 1)}…` : node.name),
  );
}

function layOut({ nodes, links }) {
  const into = nodes.map(() => []);
  const outOf = nodes.map(() => []);
  for (const link of links) {
    for (const it of link[0]) outOf[it].push(link);
    for (const it of link[1]) into[it].push(link);
  }
  const layers = layered(links, into, outOf);
  const gap = layers.length > 12 ? 16 : 38;
  const [spots, blocks, middles] = [[], [], new Map()];
  const middleOf = (link) => middles.get(link) ?? middles.set(link, mean(link[0].map((it) => spots[it]?.x ?? 0))).get(link);
  let y = MARGIN;
  layers.forEach((layer, depth) => {
    if (layer.length <= MOST_NAMED) {
      layer.sort((a, b) => mean(into[a].map(middleOf)) - mean(into[b].map(middleOf)) || a - b);
      const pitch = Math.min(170, WIDTH / layer.length);
      layer.forEach((it, at) => (spots[it] = { x: WIDTH / 2 + (at - (layer.length - 1) / 2) * pitch, y, width: pitch - 14, height: 28, depth }));
      y += 28 + gap;
      return;
    }
    layer.sort((a, b) => a - b);
    const columns = Math.min(COLUMNS, layer.length);
    const block = { x: WIDTH / 2, y, width: columns * CELL + 9, height: Math.ceil(layer.length / columns) * CELL + 9, depth };
    layer.forEach((it, at) => {
      const x = WIDTH / 2 + ((at % columns) - (columns - 1) / 2) * CELL;
      spots[it] = { x, y: y + 6 + Math.floor(at / columns) * CELL, width: CELL - 3, height: CELL - 3, depth, block };
    });
    blocks.push(block);
    y += block.height + gap;
  });
  const ends = (numbers) => [...new Set(numbers.map((it) => spots[it].block ?? spots[it]))];
  const edges = new Set(links.flatMap(([parents, children]) => joined(ends(parents), ends(children), gap)));
  return { layers, spots, blocks, into, outOf, edges: [...edges].join(""), height: y - gap + MARGIN };
}

// Each node goes just below its lowest parent. The ad is its owner's to edit, so what has a cycle goes at the end.
function layered(links, into, outOf) {
  const parentsLeft = new Map(links.map((it) => [it, it[0].length]));
  const linksLeft = into.map((it) => it.length);
  const where = (test) => linksLeft.flatMap((left, number) => (test(left) ? [number] : []));
  const layers = [];
  for (let layer = where((left) => !left); layer.length; ) {
    layers.push(layer);
    const freed = layer.flatMap((it) => outOf[it]).filter((link) => parentsLeft.set(link, parentsLeft.get(link) - 1).get(link) === 0);
    layer = freed.flatMap((link) => link[1]).filter((it) => --linksLeft[it] === 0);
  }
  return [...layers, where((left) => left > 0)].filter((it) => it.length);
}

// Many parents of many children meet in one point.
function joined(parents, children, gap) {
  if (parents.length * children.length <= 9) return parents.flatMap((from) => children.map((to) => curve(from, to)));
  const top = children.reduce((a, b) => (a.y < b.y ? a : b));
  const knot = { x: mean([...parents, ...children].map((it) => it.x)), y: top.y - gap / 2, height: 0, depth: top.depth - 0.5 };
  return [...parents.map((it) => curve(it, knot)), ...children.map((it) => curve(knot, it))];
}

// One that skips a layer bows outwards, so as not to hide behind it.
function curve(from, to) {
  const [top, half] = [from.y + from.height, (to.y - from.y - from.height) / 2];
  const bow = to.depth - from.depth > 1 ? (from.x + to.x < WIDTH ? -130 : 130) : 0;
  return `M${from.x},${top}C${from.x + bow},${top + half} ${to.x + bow},${to.y - half} ${to.x},${to.y}`;
}

const mean = (values) => values.reduce((sum, it) => sum + it, 0) / (values.length || 1);
const parentsOf = (number) => [...new Set(drawn.into[number].flatMap((it) => it[0]))];
const childrenOf = (number) => [...new Set(drawn.outOf[number].flatMap((it) => it[1]))];

function ownEdges(number) {
  if (number == null) return "";
  const ends = (numbers) => [...new Set(numbers.map((it) => (numbers.length > 30 && drawn.spots[it].block) || drawn.spots[it]))];
  const spot = drawn.spots[number];
  return [...ends(parentsOf(number)).map((it) => curve(it, spot)), ...ends(childrenOf(number)).map((it) => curve(spot, it))].join("");
}

function caption(number) {
  if (number == null) return "Point at a node for its name and edges. Click it for its job.";
  const parents = parentsOf(number);
  const names = parents.slice(0, 3).map((it) => drawn.nodes[it].name).join(", ");
  const after = parents.length ? `, after ${names}${parents.length > 3 ? ` and ${whole(parents.length - 3)} more` : ""}` : "";
  return `${drawn.nodes[number].name}: ${lookOf(drawn.nodes[number])[1]}${after}`;
}

const elementOf = (number) => document.querySelector(`[data-node="${number}"]`);

function light({ target, type }) {
  const element = target.closest?.("[data-node]");
  if (!element) return;
  drawn.lit = +element.dataset.node;
  document.querySelector(".graph .own").setAttribute("d", ownEdges(drawn.lit));
  show(document.querySelector(".caption"), caption(drawn.lit));
  if (type === "focusin") {
    document.querySelector('[data-node][tabindex="0"]').setAttribute("tabindex", -1);
    element.setAttribute("tabindex", 0);
    drawn.current = drawn.lit;
  }
}

export function focusNext(state) {
  const such = drawn.nodes.flatMap((it, number) => (lookOf(it)[0] === state ? [number] : []));
  elementOf(such.find((it) => it > (drawn.current ?? -1)) ?? such[0])?.focus();
}

function move(event) {
  if (!event.target.dataset?.node) return;
  const [across, down] = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] }[event.key] ?? [];
  if (across === undefined && event.key !== "Enter" && event.key !== " ") return;
  event.preventDefault();
  if (across === undefined) return event.target.dispatchEvent(new MouseEvent("click", { bubbles: true }));
  const from = drawn.spots[drawn.current];
  const ahead = drawn.spots
    .map(({ x, y }, number) => ({ number, dx: x - from.x, dy: y - from.y }))
    .filter(({ dx, dy }) => (down ? dy * down > 0 : !dy && dx * across > 0));
  ahead.sort((a, b) => Math.abs(a.dy) - Math.abs(b.dy) || Math.abs(a.dx) - Math.abs(b.dx));
  elementOf(ahead[0]?.number)?.focus();
}

document.addEventListener("pointerover", light);
document.addEventListener("focusin", light);
document.addEventListener("keydown", move);
