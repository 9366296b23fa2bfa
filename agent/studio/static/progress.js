// What is being done to the run, what went wrong, and the ways on from there.

import { post } from "./api.js";
import { $, button, html, redraw } from "./dom.js";
import { finding } from "./findings.js";
import { compare } from "./versions.js";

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

export function showProgress(run) {
  run.addEventListener("change", () => {
    const { progress, question, note } = run.status;
    $("#working").hidden = !run.busy;
    setText($("#activity"), activity(run.status));
    if (progress?.total) $("#working progress").value = progress.done / progress.total;
    else $("#working progress").removeAttribute("value");
    setText($("#retrying"), note ?? "");
    $("#retrying").hidden = !note || !progress?.what.startsWith("waiting");
    setText($("#question p"), question ?? "");
    $("#question").hidden = !question;
  });
  const current = () => (run.busy || run.edits ? null : trouble(run));
  run.watch(current, () => {
    const { message, faults = [], ways = [] } = current() ?? {};
    $("#trouble").hidden = !message;
    redraw($("#trouble"), [
      html("p", { class: "words" }, message),
      html("ul", { class: "checks" }, faults.map(finding)),
      html("p", { class: "row" }, ways.filter(Boolean).map(([label, act]) => button(label, act, { "data-key": label }))),
    ]);
  });
  $("#stop").onclick = () => post(`${run.path}/stop`);
  $("#yes").onclick = () => post(`${run.path}/answer`, { yes: true });
  $("#no").onclick = () => post(`${run.path}/answer`, { yes: false });
}

// Only when it differs, or a screen reader would say it again.
function setText(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

function activity({ progress, question, queued, stopping }) {
  const { what = "starting", done, total } = progress ?? {};
  if (stopping) return "stopping";
  if (queued) return "waiting for a command that is using this run";
  if (question) return "waiting for you";
  return `${ACTIVITIES[what] ?? what.replace(/^reviewing.*/, "checking")}${total ? ` ${done} of ${total}` : ""}`;
}

// A message, the checks behind it, and the label and action of each button that helps.
function trouble(run) {
  const { pending, damage, ending, video, findings } = run.state;
  const way = (label, action) => [label, () => run.act(action)];
  const drop = (pending || ending?.rolled_back) && way("Drop the change", "undo");
  const before = ending?.rolled_back && video ? " The video is from before this change." : "";
  const see = ending?.attempt && ["See it anyway", () => compare(run, ending.attempt)];
  const keep = see && way(ending.attempts > 1 ? "Keep the best attempt" : "Keep it anyway", "keep");
  if (run.status.error) return { message: run.status.error, ways: [pending && way("Try again", "draft"), drop] };
  if (damage) return { message: damage, ways: [way("Repair", "repair")] };
  if (ending?.resumable && !run.state.untried) {
    const { status, summary, more_budget } = ending;
    const message = { stopped: "This was stopped before its end.", unfinished: "This has not ended, or was cut short." };
    const resume = way(more_budget ? `Resume, with ${more_budget} more` : "Resume", "resume");
    return { message: (message[status] ?? summary) + before, faults: ending.faults, ways: [resume, keep, see, drop] };
  }
  if (ending?.status === "failed" && !run.state.untried && (ending.rolled_back || see || !video)) {
    return { message: ending.summary + before, faults: ending.faults, ways: [keep, see, drop] };
  }
  if (pending) return { message: "Your latest change is not in the draft yet.", ways: [way("Update the draft", "draft"), drop] };
  if (video && findings.some(({ status }) => status === "failed")) return { message: "This video failed a check, listed below." };
  return ending?.status === "failed" ? { message: ending.summary } : null;
}
