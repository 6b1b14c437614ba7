// Asking the server, and where the page is. All that is shown follows from the URL's fragment, so Back and links work.

export class Refusal extends Error {
  constructor({ code, cause }) {
    super(cause);
    this.code = code;
  }
}

export async function ask(path, parameters = {}, options = {}) {
  const headers = { Authorization: `Bearer ${localStorage.getItem("key")}` };
  let response, answer;
  try {
    response = await fetch(`api/v1/${path}?${query(parameters)}`, { headers, ...options });
    answer = await response.json();
  } catch (error) {
    options.signal?.throwIfAborted();
    throw new Refusal({ code: "gone", cause: "the page is no longer served; roost web starts it again" });
  }
  if (!response.ok) throw new Refusal(answer.error);
  return answer;
}

// A search stops when its turn is over. This goes on until the page is full, and tells `onPart` as it does.
export async function search(kind, parameters, signal, onPart) {
  const rows = [];
  for (let { start } = parameters; ; onPart?.(rows)) {
    const answer = await ask(kind, { ...parameters, start, limit: parameters.limit - rows.length }, { signal });
    rows.push(...answer[kind]);
    start = answer.next;
    if (!start || rows.length === parameters.limit) return { rows, next: start };
  }
}

const query = (values) => new URLSearchParams(Object.entries(values).filter(([, it]) => it != null && it !== ""));

export const place = () => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
export const link = (changes) => `#${query({ ...place(), ...changes })}`;

export function go(changes, { replace = false } = {}) {
  if (replace) location.replace(link(changes));
  else location.hash = link(changes);
}

// The key arrives in the fragment, which is sent to no server, and is taken out of the address bar at once.
export function takeKey() {
  const { key } = place();
  if (!key) return false;
  localStorage.setItem("key", key.replace(/[^\w-]/g, ""));
  history.replaceState(null, "", link({ key: null }));
  return true;
}

// "12", "12.3", or as qsub prints them. Gives the first two forms, or null.
export function readId(text) {
  const found = /^(\d{1,15})(?:\.(\d{1,15})|(?:\[(\d{0,15})\])?(?:\.[a-z][\w.-]*)?)$/i.exec(text.trim());
  return found && [found[1], found[2] || found[3]].filter(Boolean).join(".");
}

// Runs `work` afresh when asked to, abandoning the last run. A mere refresh waits its turn, and slow work rests longer.
export function panel(work, onError) {
  let control, isBusy, isDue;
  async function run(isRefresh) {
    control?.abort();
    const { signal } = (control = new AbortController());
    const began = performance.now();
    [isBusy, isDue] = [true, false];
    await work(signal, isRefresh).catch((error) => signal.aborted || onError(error));
    await new Promise((wake) => setTimeout(wake, Math.min(4 * (performance.now() - began), 30_000)));
    if (signal.aborted) return;
    isBusy = false;
    if (isDue) run(true);
  }
  return { load: () => void run(false), refresh: () => void (isBusy ? (isDue = true) : run(true)) };
}
