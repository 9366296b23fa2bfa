// The address names the open run, as in /#20270101-120000. With none, the page offers to start one.

import { Refusal, get } from "./api.js";
import { showChat } from "./chat.js";
import { $, choose, warn } from "./dom.js";
import { acceptPhotos, showHome } from "./home.js";
import { showObjects } from "./objects.js";
import { showResult } from "./result.js";
import { Run } from "./run.js";
import { showStage } from "./stage.js";
import { showTrace } from "./trace.js";

addEventListener("unhandledrejection", (event) => {
  warn(event.reason.message);
  if (event.reason instanceof Refusal) event.preventDefault();
});
addEventListener("hashchange", () => location.reload());
addEventListener("pageshow", ({ persisted }) => persisted && location.reload());
$("#alert button").onclick = () => warn("");

async function start() {
  const studio = await get("/studio");
  acceptPhotos(studio);
  if (!location.hash) return showHome(studio);
  try {
    await showRun(new Run(decodeURIComponent(location.hash.slice(1))), studio);
  } catch (error) {
    await showHome(studio);
    throw error;
  }
}

async function showRun(run, studio) {
  for (const show of [showStage, showObjects, showResult, showChat, showTrace]) show(run, studio);
  await run.open();
  document.title = `${run.name} · PhyRPR studio`;
  $("#run-name").textContent = run.name;
  $("#report").href = `/api${run.path}/report`;
  $("#work").hidden = $("#run-tools").hidden = false;
  offerUndo(run);
  showTab(sessionStorage.tab ?? (studio.director ? "chat" : "trace"));
  $("#tab").onchange = ({ target }) => showTab((sessionStorage.tab = target.value));
  run.changed();
}

function offerUndo(run) {
  run.addEventListener("change", () => {
    $("#undo").disabled = !run.state.can_undo || run.status.busy;
    $("#cost").textContent = run.state.cost ?? "";
  });
  $("#undo").onclick = () => run.act("undo");
  addEventListener("keydown", (event) => {
    const typing = event.target.matches("textarea, input:not([type])");
    if ((event.ctrlKey || event.metaKey) && event.key === "z" && !event.shiftKey && !typing) $("#undo").click();
  });
}

function showTab(name) {
  choose($("#tab"), name);
  for (const panel of document.querySelectorAll(".panel")) panel.hidden = panel.id !== name;
  for (const log of [$("#messages"), $("#trace")]) log.scrollTop = log.scrollHeight;
}

start();
