// Under the photo: what to do next, each object with its motion, and the view.

import { arrowOf, setArrow } from "./arrows.js";
import { $, choose, focusOn, html, redraw, svg } from "./dom.js";

export function showObjects(run, studio) {
  function row({ name, colour, middle }) {
    const arrow = arrowOf(run, name);
    const button = (text, onclick, key) =>
      html("button", { type: "button", onclick, "data-key": `${key}-${name}`, "aria-label": `${text}: ${name}` }, text);

    async function addArrow() {
      await setArrow(run, name, { points: [middle, [middle[0] + (middle[0] < 0.5 ? 0.25 : -0.25), middle[1]]] });
      focusOn(`point-${name}-1`);
    }

    const dot = svg("svg", { viewBox: "0 0 2 2" }, svg("circle", { cx: 1, cy: 1, r: 1, fill: colour }));
    const chosen = { "aria-pressed": String(name === run.selected), onclick: () => run.select(name) };
    return html(
      "li",
      { class: "row" },
      html("button", { type: "button", class: "name", "data-key": `name-${name}`, ...chosen }, dot, name),
      arrow && motionChoice(arrow),
      arrow ? button("Delete arrow", () => setArrow(run, name, null), "arrow") : button("Add arrow", addArrow, "arrow"),
      button("Remove", () => run.act("forget", { name }), "remove"),
      arrow?.motion && html("p", { class: "quiet" }, studio.motions[arrow.motion]),
    );
  }

  function motionChoice({ owner, motion }) {
    const onchange = ({ target }) => setArrow(run, owner, { motion: target.value || null });
    const options = Object.entries(studio.motions).map(([name, title]) =>
      html("option", { value: name, title, selected: name === motion }, name),
    );
    const attributes = { onchange, "aria-label": `Motion of ${owner}`, "data-key": `motion-${owner}` };
    return html("select", attributes, html("option", { value: "" }, "automatic motion"), options);
  }

  function hint() {
    const { photo, sketch } = run.state;
    const tool = $("#tool :checked").value;
    if (!photo) return "";
    if (run.status.preparing) return "Looking at the photo. You can start: your clicks will wait for it.";
    if (!sketch.objects.length) return "Click the object that should move, or drag an arrow from it.";
    if (tool === "include") return `Click a part of ${run.selected} that its mask misses.`;
    if (tool === "exclude") return `Click a part of the mask that is not ${run.selected}.`;
    if (!sketch.arrows.length) return "Now drag from the object to where it should go. If its mask is wrong, mend it first.";
    return "Drag an arrow's ends to change it, or its middle to bend it. Aim at another object to strike it.";
  }

  run.addEventListener("change", () => {
    const { objects, view } = run.state.sketch;
    if (!objects.some(({ name }) => name === run.selected)) run.selected = objects.at(-1)?.name ?? null;
    $("#tool").disabled = !objects.length;
    if (!objects.length) choose($("#tool"), "arrow");
    $("#view").disabled = !run.state.photo;
    if (!run.edits) choose($("#view"), view);
    if ($("#hint").textContent !== hint()) $("#hint").textContent = hint();
    $("#stage").classList.toggle("waiting", run.edits > 0);
  });
  run.watch(
    () => [run.state.sketch, run.selected],
    () => redraw($("#objects"), run.state.sketch.objects.map(row)),
  );
  $("#tool").onchange = () => run.changed();
  $("#view").onchange = ({ target }) => run.act("view", { view: target.value });
}
