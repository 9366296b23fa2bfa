// The video, what is being done to it or went wrong, and refining, downloading and exporting it.

import { startPlayer } from "../common/player.js";
import { get, post, request } from "./api.js";
import { $, badge, fromTemplate, html } from "./dom.js";

const ACTIVITIES = {
  write_storyboard: "planning",
  generate_image: "drawing",
  edit_image: "drawing",
  segment: "finding objects",
  set_scene: "planning",
  fit_primitive: "fitting the motion",
  render_coarse: "rendering",
  refine_video: "refining",
};
const FORMATS = { ttm: "Time-to-Move", "wan-move": "Wan-Move" };

export function showResult(run, studio) {
  // The last video stays, dimmed, while the next is made.
  run.watch(
    () => run.state.video?.id ?? Boolean(run.status.busy),
    () => (run.state.video || !run.status.busy) && showVideo(run),
  );
  run.watch(
    () => run.state.findings,
    () => $("#findings").replaceChildren(...run.state.findings.map(finding)),
  );
  run.addEventListener("change", () => {
    const { video, outdated } = run.state;
    $("#screen").classList.toggle("outdated", !video || outdated);
    $("#refine").disabled = !video || outdated || run.status.busy;
    $("#export").disabled = !video || outdated;
    showProgress(run.status);
    showTrouble(run);
  });
  $("#stop").onclick = () => post(`${run.path}/stop`);
  $("#refine").onclick = () => askToRefine(run);
  $("#export").onclick = () => $("#exporting").showModal();
  for (const format of studio.formats) {
    const button = html("button", { class: "primary", onclick: () => exportAs(run, format) }, FORMATS[format] ?? format);
    $("#exporting .row").lastChild.before(button);
  }
}

function showVideo({ name, state: { video } }) {
  $("#no-video").hidden = Boolean(video);
  $("#actions").hidden = !video;
  $("#video-title").textContent = video?.kind === "refined" ? "Refined video" : "Draft";
  if (!video) return $("#screen").replaceChildren();
  const player = fromTemplate(video.player);
  const paths = $("#screen .show-planned")?.checked ?? true;
  player.dataset.id = video.id;
  player.querySelector(".show-planned").checked = paths;
  $("#screen").replaceChildren(player);
  Object.assign($("#download"), { href: video.url, download: `${name}-${video.kind}.mp4` });
  const play = startPlayer(player);
  if (!matchMedia("(prefers-reduced-motion)").matches) play();
}

function finding({ status, name, detail, advice }) {
  return html("li", {}, badge(status), html("span", {}, html("b", {}, name), ` ${detail} ${advice}`));
}

function showProgress({ busy, progress, question }) {
  const { what = "starting", done, total } = progress ?? {};
  const text = question ? "waiting for you" : `${ACTIVITIES[what] ?? what}${total ? ` ${done} of ${total}` : ""}`;
  $("#working").hidden = !busy;
  if ($("#activity").textContent !== text) $("#activity").textContent = text;
  if (total) $("#working progress").value = done / total;
  else $("#working progress").removeAttribute("value");
}

function showTrouble(run) {
  const [message, label, action] = (!run.status.busy && !run.edits && run.status.version && trouble(run)) || [];
  $("#trouble").hidden = !message;
  $("#trouble span").textContent = message ?? "";
  Object.assign($("#trouble button"), { hidden: !label, textContent: label, onclick: () => run.act(action) });
}

// A message, and the label and action of a button that helps.
function trouble({ status, state: { outdated, sketch, turns, video, findings } }) {
  const last = turns.at(-1)?.undone ? null : turns.at(-1);
  const update = outdated && sketch.arrows.length ? ["Update the draft", "draft"] : [];
  if (status.error) return [status.error, ...update];
  if (update.length) return ["Your latest marks are not in the draft yet.", ...update];
  if (outdated && video) return ["This draft is from before your change. Drag an arrow to make a new one."];
  if (video && findings.some(({ status }) => status === "failed")) return ["This video failed a check, listed below."];
  if (last?.status === "failed") return [last.summary];
  if (last?.status === "stopped") return ["This was stopped before its end.", "Resume", "resume"];
  if (last?.status === "unfinished") return ["This has not ended, or was cut short.", "Resume", "resume"];
}

async function askToRefine(run) {
  const { obstacle, cost, faults, command } = await get(`${run.path}/refinement`);
  const dialog = $("#refining");
  $("#refining-facts").textContent = obstacle ? `It cannot run here: ${obstacle}.` : cost;
  $("#refining-elsewhere").hidden = !obstacle;
  $("#refining-elsewhere code").textContent = command;
  $("#refining-here").hidden = Boolean(obstacle);
  Object.assign($("#refining-faults"), { hidden: !faults.length, textContent: faults.join("\n") });
  const label = faults.length ? "Refine despite the failed checks" : "Refine";
  Object.assign($("#refining .primary"), { hidden: Boolean(obstacle), textContent: label });
  dialog.returnValue = "";
  dialog.onclose = () => {
    if (dialog.returnValue) run.act("refine", { prompt: $("#refining input").value, force: faults.length > 0 });
  };
  dialog.showModal();
}

async function exportAs(run, format) {
  $("#export").textContent = "Exporting…";
  try {
    const href = URL.createObjectURL(await (await request(`${run.path}/export/${format}`)).blob());
    html("a", { href, download: `${run.name}-${format}.zip` }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
  } finally {
    $("#export").textContent = "Export…";
  }
}
