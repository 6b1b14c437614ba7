// Keeping the page up to date, and passing clicks and keys on.
//
// One request waits until the pool changes. Only while jobs run, whose times and output grow unannounced, is there a
// timer as well. A page that is out of sight asks nothing.

import { Refusal, ask, go, panel, place, takeKey } from "./api.js";
import { showTrend } from "./charts.js";
import { act, loadDetail, openNode, showsRunningJob } from "./detail.js";
import { $, show } from "./dom.js";
import { focusNext } from "./graph.js";
import { loadList, showControls } from "./list.js";
import { showPool, showUsers } from "./overview.js";
import { capital } from "./words.js";

const [REST_MS, RUNNING_MS, OUTPUT_MS] = [500, 5000, 1500];
const THEMES = ["system", "light", "dark"];

let pool, users, timer, listening;

const overview = panel(async (signal) => {
  const get = (path, parameters) => ask(path, parameters, { signal });
  let trend;
  [pool, trend, { users }] = await Promise.all([get("pool"), get("trend", { span: place().span }), get("users")]);
  setState("live", pool.trouble && `the pool is standing still: ${pool.trouble}`);
  showPlace();
  showTrend({ ...trend, now: { ...trend.now, ...pool.jobs } }); // So that the legend agrees with the totals.
  wind();
}, complain);
const list = panel(loadList, complain);
const detail = panel((...given) => loadDetail(...given).then(wind), complain);
const panels = [overview, list, detail];

function refresh() {
  if (!document.hidden) for (const it of panels) it.refresh();
}

function wind() {
  clearTimeout(timer);
  if (pool?.jobs.running) timer = setTimeout(refresh, showsRunningJob() ? OUTPUT_MS : RUNNING_MS);
}

async function listen() {
  listening?.abort();
  if (document.hidden) return;
  const { signal } = (listening = new AbortController());
  for (let mark, failures = 0; !signal.aborted; ) {
    try {
      const after = mark;
      ({ mark } = await ask("changes", { after }, { signal }));
      if (after) refresh();
      else for (const it of panels) it.load();
      failures = 0;
    } catch (error) {
      if (signal.aborted) return;
      complain(error);
      if (error.code === "no_key") return;
      [mark, failures] = [null, failures + 1];
    }
    await new Promise((wake) => setTimeout(wake, Math.min(REST_MS * 2 ** failures, 30_000)));
  }
}

function complain(error) {
  if (!(error instanceof Refusal)) throw error;
  if (error.code === "no_key") setState("locked");
  else if (error.code === "invalid") show($("list"), capital(error.message));
  else setState("away", error.message);
}

function setState(state, trouble) {
  $("locked").hidden = state !== "locked";
  document.querySelector("main").hidden = state === "locked" || !pool;
  $("live").dataset.state = state === "live" ? "succeeded" : "failed";
  $("live").className = state === "locked" ? "" : "swatch";
  show($("live"), { live: "Live", away: "Not connected" }[state]);
  $("trouble").hidden = !trouble;
  show($("trouble"), trouble && `${capital(trouble)}.`);
  if (state === "locked") $("detail").close();
}

function showPlace() {
  $("span").value = place().span ?? "hour";
  showControls(pool?.user);
  if (pool) showPool(pool, place().all);
  if (users) showUsers(users, place().all);
}

function setTheme(theme) {
  localStorage.setItem("theme", (document.documentElement.dataset.theme = theme));
  show($("theme"), `Theme: ${theme}`);
}

let doomed;
const actAndShow = (action, id) => act(action, id).then(detail.load);
const DEEDS = {
  hold: ({ id }) => actAndShow("hold", id),
  release: ({ id }) => actAndShow("release", id),
  remove({ id }) {
    show($("question"), `Remove ${id.includes(".") ? "job" : "every job of batch"} ${(doomed = id)}?`);
    $("confirm").showModal();
  },
  confirm() {
    $("confirm").close();
    actAndShow("remove", doomed);
  },
  keep: () => $("confirm").close(),
  close: () => $("detail").close(),
  "open-node": ({ name }) => openNode(name).then(detail.load),
  "next-node": ({ state }) => focusNext(state),
};

document.addEventListener("click", ({ target }) => {
  const control = target.closest("[data-do]");
  if (control) return control.ariaDisabled || DEEDS[control.dataset.do](control.dataset);
  if (target === $("detail")) return target.close(); // Its backdrop.
  if (!target.closest("a") && getSelection().isCollapsed) target.closest("tbody tr")?.querySelector("a").click();
});

document.addEventListener("keydown", (event) => {
  const { key, target } = event;
  if (event.ctrlKey || event.metaKey || event.altKey || event.defaultPrevented || target.matches("select")) return;
  const isTyping = target === $("search");
  const isInList = isTyping || target.matches("a.id");
  const step = (isInList && { ArrowDown: 1, ArrowUp: -1 }[key]) || (!isTyping && { j: 1, k: -1 }[key]);
  if (step) {
    const rows = [...($("detail").open ? $("detail") : $("list")).querySelectorAll("a.id")];
    (rows[rows.indexOf(target) + step] ?? (step < 0 ? $("search") : target)).focus();
  } else if (key === "/" && !isTyping) $("search").select();
  else return;
  event.preventDefault();
});

addEventListener("hashchange", ({ oldURL }) => {
  if (takeKey()) return listen();
  const [before, now] = [new URLSearchParams(new URL(oldURL).hash.slice(1)), place()];
  const differs = (...names) => names.some((it) => (before.get(it) ?? "") !== (now[it] ?? ""));
  showPlace();
  if (differs("span")) overview.load();
  if (differs("open", "stream")) detail.load();
  if (differs("view", "q", "state", "owner", "batch", "dag", "start")) list.load();
  else list.refresh(); // Its links carry the rest of the fragment.
});
addEventListener("storage", ({ key }) => key === "key" && listen());
document.addEventListener("visibilitychange", listen);
$("detail").onclose = () => $("detail").open || (place().open && go({ open: null, stream: null }));
$("span").onchange = ({ target }) => go({ span: target.value });
$("theme").onclick = () => setTheme(THEMES[(THEMES.indexOf(localStorage.getItem("theme")) + 1) % THEMES.length]);

setTheme(localStorage.getItem("theme") ?? "system");
takeKey();
showPlace();
listen();
