// Building and updating elements. A string only ever becomes a text node or an attribute's value, never markup.

const SVG = new Set(["svg", "g", "path", "rect", "circle", "line", "text", "title"]);

// h("a.big", {href}, ...children). Children that are false or null are left out. A `key` gives an element an identity.
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = SVG.has(tag) ? document.createElementNS("http://www.w3.org/2000/svg", tag) : document.createElement(tag);
  const attributes = children[0]?.constructor === Object ? children.shift() : {};
  if (classes.length) element.setAttribute("class", classes.join(" "));
  for (const [name, value] of Object.entries(attributes)) {
    if (value != null && value !== false) set(element, name === "key" ? "data-key" : name, value === true ? "" : value);
  }
  element.append(...present(children));
  return element;
}

// Give an element these children, changing only what differs, so that focus, selection and scrolling stay put.
export function show(parent, ...children) {
  const keyed = new Map([...parent.children].filter(keyOf).map((it) => [keyOf(it), it]));
  const wanted = present(children).map((it) => (it instanceof Node ? it : new Text(it)));
  const keys = new Set(wanted.map(keyOf));
  for (const [key, old] of keyed) if (!keys.has(key)) old.remove();
  let place = parent.firstChild;
  for (const fresh of wanted) {
    const old = keyOf(fresh) ? keyed.get(keyOf(fresh)) : place && !keyOf(place) ? place : null;
    const kept = old?.nodeName === fresh.nodeName ? update(old, fresh) : fresh;
    if (kept === place) place = place.nextSibling;
    else if (kept !== fresh && follows(place, kept)) place = dropUpTo(place, kept);
    else parent.insertBefore(kept, place);
  }
  while (place) place = dropUpTo(place, null);
}

export const $ = (id) => document.getElementById(id);

const keyOf = (node) => node.dataset?.key;
const present = (children) => children.flat(Infinity).filter((it) => it != null && it !== false && it !== "");
const follows = (first, node) => first.compareDocumentPosition(node) & Node.DOCUMENT_POSITION_FOLLOWING;

// To move an element would take its focus away, so those before it go instead. Gives the node after `stop`.
function dropUpTo(node, stop) {
  while (node !== stop) {
    const next = node.nextSibling;
    node.remove();
    node = next;
  }
  return stop?.nextSibling;
}

function set(element, name, value) {
  if (name === "style") element.style.cssText = value; // The page's policy forbids the attribute.
  else element.setAttribute(name, value);
}

function update(old, fresh) {
  if (old.nodeType === Node.TEXT_NODE) {
    if (old.data !== fresh.data) old.data = fresh.data;
  } else if (!old.isEqualNode(fresh)) {
    for (const { name } of [...old.attributes]) if (!fresh.hasAttribute(name)) old.removeAttribute(name);
    for (const { name, value } of fresh.attributes) if (old.getAttribute(name) !== value) set(old, name, value);
    show(old, ...fresh.childNodes);
  }
  return old;
}
