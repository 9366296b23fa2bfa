// Small helpers for building the page. Strings become text, never markup.

export const $ = (selector) => document.querySelector(selector);

export function html(tag, attributes = {}, ...children) {
  return filled(document.createElement(tag), attributes, children);
}

export function svg(tag, attributes = {}, ...children) {
  return filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

function filled(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element[name] = value;
    else if (name === "style") for (const entry of Object.entries(value)) element.style.setProperty(...entry);
    else if (value != null && value !== false) element.setAttribute(name, value);
  }
  element.append(...children.flat(Infinity).filter(Boolean));
  return element;
}

// Replaces an element's children, and gives the keyboard's focus back to the one with the same data-key.
export function redraw(parent, children) {
  const key = parent.contains(document.activeElement) && document.activeElement.dataset.key;
  const wasSelected = key && String(getSelection());
  parent.replaceChildren(...children.flat(Infinity).filter(Boolean));
  if (key) focusOn(key);
  // Or the next digit would be added to the number that it was to replace.
  if (wasSelected) document.activeElement.select?.();
}

export function focusOn(key) {
  $(`[data-key="${CSS.escape(key)}"]`)?.focus({ preventScroll: true });
}

// Only for the report's templates and Markdown, which the server renders with every value escaped.
export function fromTemplate(markup) {
  const template = html("template");
  template.innerHTML = markup;
  return template.content.firstElementChild;
}

// Keeps a log scrolled to its end while `change` adds to it, unless the reader has scrolled up.
export function followEnd(log, change) {
  const atEnd = log.scrollHeight - log.scrollTop - log.clientHeight < 60;
  change();
  if (atEnd) log.scrollTop = log.scrollHeight;
}

export function choose(group, value) {
  for (const input of group.querySelectorAll("input")) input.checked = input.value === value;
}

export const badge = (status, text = status) => html("span", { class: `badge ${status}` }, text);

const TIME_TO_READ = 6000;
let warnedAt = 0;

export function warn(message) {
  warnedAt = performance.now();
  $("#alert").hidden = !message;
  $("#alert span").textContent = message;
}

// A refusal must not be swept away by an edit that follows at once.
export function clearOldWarning() {
  if (performance.now() - warnedAt > TIME_TO_READ) warn("");
}

// Shows a message in place of the run, or with none the run again.
export function giveWay(message) {
  $("#gone").textContent = message;
  if (message) for (const dialog of document.querySelectorAll("dialog")) dialog.close("");
}

export const button = (text, onclick, more = {}) => html("button", { type: "button", onclick, ...more }, text);

export const dot = (colour) => html("span", { class: "dot", style: { background: colour } });

export const capital = (word) => word[0].toUpperCase() + word.slice(1);

export const clamp = (n, low = 0, high = 1) => Math.min(high, Math.max(low, n));

export const rounded = (n, places = 2) => Number(n.toFixed(places));

export const isCalm = () => matchMedia("(prefers-reduced-motion)").matches;

// Keeps what is typed in a box, through reloads and closed tabs. Returns a function that sets it.
export function remembered(box, key) {
  box.value = localStorage.getItem(key) ?? "";
  box.oninput = () => localStorage.setItem(key, box.value);
  return (text) => localStorage.setItem(key, (box.value = text));
}
