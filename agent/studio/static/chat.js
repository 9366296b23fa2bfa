// The conversation with the director, and its question before a refinement.

import { post } from "./api.js";
import { $, badge, followEnd, html } from "./dom.js";

export function showChat(run, studio) {
  const [form, box, log] = [$("#say"), $("#say textarea"), $("#messages")];
  const streaming = html("p", { class: "reason words" });
  const unsent = `unsent ${run.name}`;
  form.hidden = !studio.director;
  $("#no-director").hidden = Boolean(studio.director);

  run.watch(
    () => run.state.turns,
    () => followEnd(log, () => log.replaceChildren(...run.state.turns.map(exchange), streaming)),
  );
  run.addEventListener("change", () => {
    followEnd(log, () => (streaming.textContent = run.status.said ?? ""));
    $("#say button").disabled = Boolean(run.status.busy);
    $("#question").hidden = !run.status.question;
    $("#question p").textContent = run.status.question ?? "";
  });
  $("#yes").onclick = () => post(`${run.path}/answer`, { yes: true });
  $("#no").onclick = () => post(`${run.path}/answer`, { yes: false });

  const type = (text) => (box.value = sessionStorage[unsent] = text);
  type(sessionStorage[unsent] ?? "");
  box.oninput = () => (sessionStorage[unsent] = box.value);
  box.onkeydown = (event) => {
    if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
    event.preventDefault();
    $("#say button").click();
  };
  form.onsubmit = async (event) => {
    event.preventDefault();
    const text = box.value;
    type("");
    await run.act("say", { text }).catch((error) => {
      type(text);
      throw error;
    });
  };
}

function exchange({ text, title, status, undone, reasons, summary }) {
  const kind = undone ? "exchange undone" : "exchange";
  if (!text) return html("p", { class: `${kind} quiet` }, html("span", {}, `${title} `, badge(undone ? "undone" : status)));
  return html(
    "div",
    { class: kind },
    html("p", { class: "user words" }, text),
    reasons.map((reason) => html("p", { class: "quiet words" }, reason)),
    summary && html("p", { class: status === "failed" ? "fault words" : "words" }, summary),
    undone && html("p", {}, badge("undone")),
  );
}
