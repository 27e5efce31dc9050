// Making elements and keeping them up to date. A string only ever becomes a text node, so it is never read as markup.

/** @typedef {Node | string | number | false | null | undefined} Child */
/** @typedef {(event: MouseEvent) => unknown} Click */
/** @typedef {Record<string, string | number | boolean | null | undefined | Click>} Attributes */

/** What is left out still takes a place, so that its siblings keep theirs. @param {Child} child */
const node = (child) => (child instanceof Node ? child : new Text(child === 0 || child ? String(child) : ""));

/** @param {HTMLElement | SVGElement} element @param {string} name @param {Attributes[string]} value */
function set(element, name, value) {
  if (typeof value === "function") element.onclick = value;
  // The page's policy forbids the style attribute, but not its object.
  else if (name === "style") element.style.cssText = String(value);
  else if (value != null && (value !== false || name.startsWith("aria-"))) element.setAttribute(name, String(value));
}

/**
 * An element. The only handler that it takes is `onclick`.
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag @param {Attributes | string} attributes A string is the class. @param {Child[]} children
 */
export function h(tag, attributes = {}, ...children) {
  const element = document.createElement(tag);
  const all = typeof attributes === "string" ? { class: attributes } : attributes;
  for (const [name, value] of Object.entries(all)) set(element, name, value);
  element.append(...children.map(node));
  return element;
}

/** @param {string} tag @param {Attributes} attributes @param {Node[]} children */
export function svg(tag, attributes, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) set(element, name, value);
  element.append(...children);
  return element;
}

/** @param {string} label @param {Click} onclick @param {string} [kind] */
export const button = (label, onclick, kind) =>
  h("button", { type: "button", class: kind, "data-key": label, onclick }, label);

/**
 * Gives `parent` these children by changing those that it has, so focus, selection and scrolling stay.
 * Children are matched by `data-key`, or else by place.
 * @param {Element} parent @param {Child[]} children
 */
export function render(parent, ...children) {
  /** @param {Node} child @param {number} place */
  const key = (child, place) => `${child.nodeName} ${(child instanceof HTMLElement && child.dataset.key) || place}`;
  const old = new Map([...parent.childNodes].map((child, place) => [key(child, place), child]));
  const wanted = children.map(node).map((child, place) => {
    const match = old.get(key(child, place));
    old.delete(key(child, place));
    return match && match !== child ? morph(match, child) : child;
  });
  for (const child of old.values()) child.remove();
  let next = parent.firstChild;
  for (const child of wanted) {
    if (child === next) next = next.nextSibling;
    else parent.insertBefore(child, next);
  }
}

/** @param {Node} old @param {Node} fresh */
function morph(old, fresh) {
  if (old instanceof Text) {
    if (old.data !== fresh.nodeValue) old.nodeValue = fresh.nodeValue;
    return old;
  }
  const [element, model] = /** @type {HTMLElement[]} */ ([old, fresh]);
  // Whether a `details` is open is the reader's choice.
  for (const name of element.getAttributeNames()) {
    if (name !== "open" && !model.hasAttribute(name)) element.removeAttribute(name);
  }
  for (const { name, value } of model.attributes) {
    if (name !== "open" && element.getAttribute(name) !== value) set(element, name, value);
  }
  element.onclick = model.onclick;
  render(element, ...model.childNodes);
  return old;
}
