// The live trace. The server renders each turn as the report does; only turns that changed are fetched again.

import { get } from "./api.js";
import { $, followEnd, fromTemplate } from "./dom.js";

export function showTrace(run) {
  const panel = $("#trace");
  let shown = [];
  let last = Promise.resolve();

  async function update() {
    const turns = run.state.turns.map((turn) => JSON.stringify(turn));
    if (panel.hidden) return;
    const first = turns.findIndex((turn, index) => turn !== shown[index]);
    if (first < 0) return;
    const fresh = (await get(`${run.path}/trace?first=${first + 1}`)).map(fromTemplate);
    const open = [...panel.querySelectorAll("details[open]")].map(({ id }) => id);
    const [before, focused] = [panel.children.length, document.activeElement.closest("#trace details")?.id];
    followEnd(panel, () => {
      panel.replaceChildren(...[...panel.children].slice(0, first), ...fresh);
      for (const id of open) $(`#${id}`).open = true;
      if (panel.children.length > before) for (const turn of panel.children) turn.open = turn === panel.lastChild;
    });
    if (focused) $(`#${focused} > summary`).focus({ preventScroll: true });
    shown = turns;
  }

  run.watch(
    () => [run.state.turns, panel.hidden],
    () => (last = last.then(update, update)),
  );
  panel.onclick = ({ target }) => {
    if (target.matches("img")) open(target.src, "_blank", "noopener");
  };
}
