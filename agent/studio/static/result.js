// The video and what was said about it, and downloading and exporting it.

import { startPlayer } from "../common/player.js";
import { request } from "./api.js";
import { $, badge, button, fromTemplate, html, isCalm, redraw } from "./dom.js";
import { finding, guesses } from "./findings.js";
import { askToRefine } from "./refine.js";
import { compare } from "./versions.js";

const MOST_NOTES = 3;
const FORMATS = { ttm: "Time-to-Move", "wan-move": "Wan-Move", comfyui: "ComfyUI" };

export function showResult(run, studio) {
  // The last video stays, dimmed, while the next is made.
  run.watch(
    () => [run.state.video?.url ?? run.busy, run.state.video?.rejected],
    () => (run.state.video || !run.busy) && showVideo(run.state.video),
  );
  run.watch(
    () => ["findings", "ending", "outdated", "attempts", "inferences", "video"].map((part) => run.state[part]),
    () => showRemarks(run, studio),
  );
  run.addEventListener("change", () => {
    const { video, outdated } = run.state;
    const stale = !video || outdated || run.changesArrows;
    // Never under the pointer.
    if (!run.held.size && !run.mark && (video || !run.busy)) $("#work").classList.toggle("refined", video?.kind === "refined");
    $("#screen").classList.toggle("outdated", stale);
    $("#screen").dataset.id = stale ? "" : video.id;
    $("#actions").hidden = !video || run.busy;
    for (const action of $("#actions").children) action.disabled = stale;
  });
  $("#refine").onclick = () => askToRefine(run);
  $("#download").onclick = () => save(run.state.video.url, `${fileName(run)}-${run.state.video.kind}.mp4`);
  $("#export").onclick = () => askToExport(run.state.options, studio.exported);
  for (const format of studio.formats) {
    const choice = html("button", { class: "primary", onclick: () => exportAs(run, format) }, FORMATS[format] ?? format);
    $("#exporting .row").lastChild.before(choice);
  }
}

function showVideo(video) {
  $("#no-video").hidden = Boolean(video);
  $("#video-title").textContent = video?.rejected ? "Best attempt, rejected" : video?.kind === "refined" ? "Refined video" : "Draft";
  if (!video) return $("#screen").replaceChildren();
  const player = fromTemplate(video.player);
  const beside = html("label", {}, html("input", { type: "checkbox", class: "show-draft" }), " Beside the draft");
  if (video.kind === "refined") player.querySelector(".legend").append(beside);
  for (const box of player.querySelectorAll(".legend input")) box.checked = $(`#screen .${box.className}`)?.checked ?? false;
  $("#screen").replaceChildren(player);
  const play = startPlayer(player);
  if (!isCalm()) play();
}

function showRemarks(run, studio) {
  const { findings, ending, outdated, attempts } = run.state;
  const told = ending && !ending.in_chat && ["draft", "refined"].includes(ending.status) ? [ending.summary, ...ending.notes] : [];
  const lines = told.map((text) => html("p", { class: "quiet words" }, text));
  const remarks = [
    told.length > MOST_NOTES ? [lines[0], html("details", {}, html("summary", { class: "quiet" }, `${told.length - 1} notes`), lines.slice(1))] : lines,
    findings.length > 0 && html("ul", { id: "findings", class: "checks" }, findings.map(finding)),
    attempts && attemptList(run, attempts),
    html("ul", { id: "guesses", class: "checks" }, guesses(run, studio)),
  ];
  redraw($("#remarks"), outdated ? [] : remarks);
}

function attemptList(run, { each, cost }) {
  function item({ id, verdict, findings, cost, adherence, events }, n) {
    const facts = [adherence !== null && `adherence ${adherence.toFixed(2)}`, cost].filter(Boolean).map((fact) => `, ${fact}`);
    const faults = findings.filter(({ status }) => status === "failed");
    const more = [...faults.slice(0, 1).map(({ detail }) => detail), ...events].map((text) => html("div", { class: "quiet" }, text));
    const see = button("See", () => compare(run, id), { "aria-label": `See attempt ${n + 1}` });
    const keep = button("Keep", () => run.act("bring-back", { video: id }), { "aria-label": `Keep attempt ${n + 1}` });
    const best = each.length > 1 && id === run.state.ending?.attempt && ", the best";
    const words = html("span", {}, html("b", {}, `Attempt ${n + 1}`), best, facts, more);
    return html("li", {}, badge(verdict), words, id === run.state.video?.id && !run.state.video.rejected ? badge("current") : [see, keep]);
  }

  const total = `${each.length} ${each.length > 1 ? "attempts" : "attempt"} to refine this draft${cost ? `, ${cost} in all` : ""}.`;
  return html("div", { id: "attempts" }, html("p", {}, total), html("ul", { class: "checks" }, each.map(item)));
}

const fileName = (run) => run.state.title || run.name;

const save = (href, download) => html("a", { href, download }).click();

function askToExport({ seconds, fps }, made) {
  const length = (made.frames - 1) / made.fps;
  const textContent = `Time-to-Move and Wan-Move take ${made.frames} frames, so these ${seconds} s at ${fps} fps become ${length} s at ${made.fps} fps.`;
  Object.assign($("#exporting-length"), { textContent, hidden: seconds === length && fps === made.fps });
  $("#exporting").showModal();
}

async function exportAs(run, format) {
  $("#export").textContent = "Exporting…";
  try {
    const href = URL.createObjectURL(await (await request(`${run.path}/export/${format}`)).blob());
    save(href, `${fileName(run)}-${format}.zip`);
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
  } finally {
    $("#export").textContent = "Export…";
  }
}
