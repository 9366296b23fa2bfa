// Every draft and refined attempt, to be seen beside the present one and brought back.

import { get } from "./api.js";
import { $, badge, button, html, isCalm, redraw } from "./dom.js";
import { finding } from "./findings.js";

export function showVersions(run) {
  const list = $("#versions");

  function item({ id, label, at, url, verdict, current }) {
    const title = new Date(at * 1000).toLocaleString();
    const facts = html("span", { class: "row quiet" }, badge(verdict), current && badge("current"), id);
    const parts = [html("img", { src: `${url}?small=true`, alt: "", loading: "lazy" }), html("span", {}, label.length > 80 ? `${label.slice(0, 80)}…` : label), facts];
    return html("li", {}, button(parts, () => compare(run, id), { class: "take", title, "aria-current": current, "data-key": id }));
  }

  run.watch(
    () => !list.hidden && !run.busy && [run.state.video?.id, run.state.turns],
    async () => !list.hidden && !run.busy && redraw(list, (await get(`${run.path}/takes`)).map(item)),
  );
}

export async function compare(run, id) {
  const [takes, dialog] = [await get(`${run.path}/takes`), $("#comparing")];
  const [chosen, current] = [takes.find((take) => take.id === id), takes.find((take) => take.current)];
  redraw($("#compared"), [...new Set([current, chosen])].filter(Boolean).map(side));
  playTogether([...dialog.querySelectorAll("video")]);
  const textContent = chosen.verdict === "failed" ? `Use ${id} despite its faults` : `Bring back ${id}`;
  Object.assign($("#comparing .primary"), { hidden: chosen.current, textContent });
  dialog.returnValue = "";
  dialog.onclose = () => {
    $("#compared").replaceChildren();
    if (dialog.returnValue) run.act("bring-back", { video: id });
  };
  dialog.showModal();
}

function side({ id, label, url, verdict, current, findings }) {
  return html(
    "figure",
    {},
    html("video", { src: url, controls: true, loop: true, playsinline: true, "aria-label": id }),
    html("p", { class: "row" }, html("b", {}, id), badge(verdict), current && badge("current")),
    html("p", { class: "quiet" }, label),
    html("ul", { class: "checks" }, findings.map(finding)),
  );
}

// Playing, pausing or seeking one does the same to the other.
function playTogether(videos) {
  for (const video of videos) {
    video.muted = true;
    video.onplay = video.onpause = video.onseeked = () => {
      for (const other of videos) {
        const time = Math.min(video.currentTime, other.duration);
        if (Math.abs(other.currentTime - time) > 0.15 && video.currentTime <= other.duration) other.currentTime = time;
        if (video.paused) other.pause();
        else other.play().catch(() => {});
      }
    };
  }
  videos[0].autoplay = !isCalm();
}
