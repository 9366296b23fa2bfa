// The photo: clicks choose and correct masks, and drags draw and change arrows. The keyboard can do all of it.

import { arrowOf, setArrow } from "./arrows.js";
import { $, choose, focusOn, redraw, warn } from "./dom.js";
import { arrowShape, crossShape, maskShapes } from "./shapes.js";

const LEAST_DRAG = 8;
const KEY_PAUSE = 400;
const STEPS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

const clamp = (n) => Math.min(1, Math.max(0, n));
const isBend = (handle) => handle?.matches(".point:not(:last-child):not([data-index='0'])");

export function showStage(run) {
  const stage = $("#stage svg");
  let cross = [0.5, 0.5];
  let held = null; // The arrow that is being changed, until the server has it.
  let drag = null;
  let keyTimer = null;

  function draw() {
    const { photo, sketch } = run.state ?? {};
    $("#stage").hidden = !photo;
    $("#no-photo").hidden = Boolean(photo);
    if (!photo) return;
    if ($("#stage img").getAttribute("src") !== photo.url) $("#stage img").src = photo.url;
    $("#stage").style.setProperty("--aspect", photo.size[0] / photo.size[1]);
    stage.setAttribute("viewBox", `0 0 ${photo.size.join(" ")}`);
    const frame = { size: photo.size, unit: photo.size[0] / (stage.clientWidth || photo.size[0]) };
    const arrows = [...sketch.arrows.filter(({ owner }) => !held || owner !== held.owner), ...(held ? [held] : [])];
    const colour = ({ owner }) => sketch.objects.find(({ name }) => name === owner)?.colour ?? "#fff";
    redraw(stage, [
      ...maskShapes(sketch, run.selected, frame),
      ...arrows.map((arrow) => arrowShape(arrow, colour(arrow), frame)),
      crossShape(cross, frame),
    ]);
  }

  async function release() {
    clearTimeout(keyTimer);
    const arrow = held;
    if (!arrow) return;
    try {
      await setArrow(run, arrow.owner, { points: arrow.points });
      run.select(arrow.owner ?? run.state.sketch.arrows.at(-1).owner);
    } finally {
      if (held === arrow) held = null;
      draw();
    }
  }

  async function click(point, kind) {
    if (kind === "arrow") return run.select((await run.act("select", { point })).name);
    if (!run.selected) return warn("Click an object first, to choose which mask to change.");
    await run.act("correct", { name: run.selected, point, kind });
  }

  // The arrow under a handle and the index of its point. Taking hold between two points adds one there.
  function grip(handle) {
    const { owner } = handle.closest(".arrow").dataset;
    const index = Number(handle.dataset.index);
    const points = [...(held?.owner === owner ? held : arrowOf(run, owner)).points];
    if (handle.matches(".between")) points.splice(index, 0, points[index].map((n, i) => (n + points[index - 1][i]) / 2));
    return { owner, points, index };
  }

  function pointOf({ clientX, clientY }) {
    const box = stage.getBoundingClientRect();
    return [clamp((clientX - box.left) / box.width), clamp((clientY - box.top) / box.height)];
  }

  const toolFor = (event) => (event.altKey ? "exclude" : event.shiftKey ? "include" : $("#tool :checked").value);

  stage.onpointerdown = (event) => {
    if (event.button !== 0) return;
    const [point, tool, handle] = [pointOf(event), toolFor(event), event.target.closest(".handle")];
    const owner = event.target.closest(".mask")?.dataset.owner;
    const arrow = handle ? grip(handle) : { owner, points: [point, point], index: 1 };
    drag = { ...arrow, tool, point, onHandle: Boolean(handle), from: [event.clientX, event.clientY] };
    stage.setPointerCapture(event.pointerId);
  };
  stage.onpointermove = (event) => {
    if (drag?.tool !== "arrow") return;
    drag.moved ||= Math.hypot(event.clientX - drag.from[0], event.clientY - drag.from[1]) > LEAST_DRAG;
    if (!drag.moved) return;
    held = { owner: drag.owner, points: drag.points.with(drag.index, pointOf(event)) };
    draw();
  };
  stage.onpointerup = () => {
    const ended = drag;
    drag = null;
    if (ended?.moved) release();
    else if (ended?.tool === "arrow" && ended.owner) run.select(ended.owner);
    else if (ended) click(ended.point, ended.tool);
  };
  // The pointer was captured, so the event's own target is the whole stage.
  stage.ondblclick = ({ clientX, clientY }) => {
    const handle = document.elementFromPoint(clientX, clientY).closest(".handle");
    if (isBend(handle)) erase(handle);
  };
  stage.onpointercancel = () => {
    drag = held = null;
    draw();
  };

  stage.onkeydown = (event) => {
    const [step, handle] = [STEPS[event.key], event.target.closest(".handle")];
    const nudged = (point) => point.map((n, axis) => clamp(n + step[axis] * (event.shiftKey ? 0.05 : 0.01)));
    if (step && handle) {
      const { owner, points, index } = grip(handle);
      held = { owner, points: points.with(index, nudged(points[index])) };
      draw();
      focusOn(`point-${owner}-${index}`);
      clearTimeout(keyTimer);
      keyTimer = setTimeout(release, KEY_PAUSE);
    } else if (step) {
      cross = nudged(cross);
      draw();
    } else if (["Enter", " "].includes(event.key) && !handle) {
      click(cross, toolFor(event));
    } else if (["Delete", "Backspace"].includes(event.key)) {
      erase(handle);
    } else if (event.key === "Escape") {
      choose($("#tool"), "arrow");
      stage.onpointercancel();
      run.changed();
    } else return;
    event.preventDefault();
  };

  // A bend if one has the focus, or else the whole arrow.
  function erase(handle) {
    const { owner, points, index } = handle ? grip(handle) : { owner: run.selected };
    clearTimeout(keyTimer);
    held = null;
    stage.focus();
    if (owner) setArrow(run, owner, isBend(handle) ? { points: points.toSpliced(index, 1) } : null);
  }

  run.watch(() => [run.state.photo, run.state.sketch, run.selected], draw);
  new ResizeObserver(draw).observe(stage);
}
