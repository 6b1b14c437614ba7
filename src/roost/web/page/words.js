// Numbers, times and states as a person reads them.

import { h } from "./dom.js";

const format = (options) => new Intl.NumberFormat("en", options).format;
export const whole = format({ maximumFractionDigits: 0 });
export const rough = format({ maximumSignificantDigits: 3 });
export const short = format({ notation: "compact", maximumSignificantDigits: 3 });
export const percent = (part, total) => (total ? (100 * part) / total : 0);
export const counted = (number, noun) => `${whole(number)} ${noun}${number === 1 ? "" : "s"}`;
export const capital = (text) => text.charAt(0).toUpperCase() + text.slice(1);
export const baseName = (path) => (path ?? "").split("/").pop();

export function size(mb) {
  if (mb > 0 && mb < 1) return `${whole(mb * 1024)} KB`;
  return mb >= 2 ** 20 ? `${rough(mb / 2 ** 20)} TB` : mb >= 1024 ? `${rough(mb / 1024)} GB` : `${rough(mb)} MB`;
}

export function duration(seconds) {
  const s = Math.round(seconds);
  if (s < 60) return seconds && !s ? "<1 s" : `${s} s`;
  const [large, small, unit, next] =
    s < 3600 ? [60, 1, "min", "s"] : s < 86400 ? [3600, 60, "h", "min"] : [86400, 3600, "d", "h"];
  const rest = Math.floor((s % large) / small);
  return `${Math.floor(s / large)} ${unit}${rest ? ` ${rest} ${next}` : ""}`;
}

export const day = (at) => new Date(at * 1000).toLocaleDateString(undefined, { month: "short", day: "numeric" });
export const clock = (at, second) =>
  new Date(at * 1000).toLocaleTimeString(undefined, { hour: "2-digit", minute: "2-digit", second, hourCycle: "h23" });

export function moment(at, second) {
  const isToday = new Date(at * 1000).toDateString() === new Date().toDateString();
  return isToday ? clock(at, second) : `${day(at)}, ${clock(at, second)}`;
}

export const badge = (state, text = state) => h("span.badge", { "data-state": state }, capital(text));

// Parts are [state, amount] pairs.
export function bar(parts, total) {
  const piece = ([state, amount]) =>
    amount > 0 && h("i", { key: state, "data-state": state, style: `width: ${Math.min(100, percent(amount, total))}%` });
  return h("div.bar", { "aria-hidden": "true" }, parts.map(piece));
}
