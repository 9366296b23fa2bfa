// The labelled controls of the side panel and the timeline. Each shows what is saved, and reports a change.

import { html, redraw, rounded } from "./dom.js";

export const field = (label, ...controls) =>
  html("div", { class: "field" }, html("span", {}, label), html("span", { class: "controls" }, controls));

// `choices` maps each value to its text, or to its text and a longer help. The empty value is reported as null.
export function menu(label, choices, value, change) {
  const options = Object.entries(choices).map(([key, words]) => {
    const [text, title] = [words].flat();
    return html("option", { value: key, title, selected: key === String(value ?? "") }, text);
  });
  const onchange = ({ target }) => change(target.value || null);
  return html("select", { "aria-label": label, "data-key": label, onchange }, options);
}

// Emptied, it is reported as null.
export function number(label, value, change, { unit, ...limits } = {}) {
  const input = html("input", {
    type: "number",
    value: value == null ? "" : rounded(value),
    step: "any",
    ...limits,
    "aria-label": label,
    "data-key": label,
    oninput: () => void input.toggleAttribute("data-typing", true),
    onblur: () => input.removeAttribute("data-typing"),
    onchange() {
      input.removeAttribute("data-typing");
      if (input.reportValidity()) change(input.value ? input.valueAsNumber : null);
    },
  });
  return html("label", { class: "amount" }, input, unit);
}

// Rebuilds a panel when what it shows has changed, but not under a number that is half typed or a menu that is open.
export function panel(run, parent, pick, build) {
  let due = false;
  const update = () => {
    if (!due || parent.querySelector("[data-typing]") || isOpen(document.activeElement)) return;
    due = false;
    redraw(parent, build());
  };
  run.watch(pick, () => (due = true));
  // After the focus has moved on, so that Tab does not lose its place.
  run.addEventListener("change", () => setTimeout(update));
  parent.addEventListener("focusout", () => due && setTimeout(update, 200));
}

const isOpen = (element) => CSS.supports("selector(:open)") && element.matches("select:open");
