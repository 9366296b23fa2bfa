// Failed checks and guesses, each with what can be done about it on this page.

import { travels } from "./arrows.js";
import { badge, button, html } from "./dom.js";
import { horizonOf } from "./grips.js";
import { VIEWS } from "./settings.js";
import { setMotion } from "./timeline.js";

const REMEDIES = {
  mask: (object) => `Mend ${object ? `the mask of ${object}` : "the masks"} with Add, Cut or Box.`,
  pivot: () => "Drag the cross to where it is attached, or shorten the arrow.",
  slow_down: () => "Stretch its bar in the timeline, or give a greater Length.",
  retime: () => "Move its bar in the timeline, or change In its way.",
  change_path: () => "Move the arrow's points, or choose another motion.",
  reword: () => "Say in Chat what should be different.",
  refine_again: () => "Press Refine for another attempt, and say there what the scene shows.",
};

const OTHER_MOTIONS = { linear: "Carry it along its arrow", pendulum: "Swing it", sway: "Sway it" };

export function finding({ status, name, detail, remedy, object }) {
  return html("li", {}, badge(status), html("span", {}, html("b", {}, name), ` ${detail} ${REMEDIES[remedy]?.(object) ?? ""}`));
}

export function guesses(run, studio) {
  const item = (kind, ...words) => html("li", {}, badge(kind), html("span", {}, words));
  const told = run.state.inferences.map((guess) => item("guess", inWords(guess), otherReadings(run, studio, guess)));
  const airborne = overTheHorizon(run, studio).map(({ name }) =>
    item("note", `The arrow on ${name} ends above the horizon, so it leaves the ground. Drag the horizon above its head to keep it there.`),
  );
  return [airborne, told];
}

function inWords({ object, field, value, reason }) {
  if (field === "view") return `It is seen ${VIEWS[value].toLowerCase()}, because ${reason}.`;
  return `The ${field}${object ? ` of ${object}` : ""} is ${value}, because ${reason}.`;
}

function otherReadings(run, studio, { object, field, value, other_arrow }) {
  const other = other_arrow?.motion;
  const offer = (label, choose) => button(label, choose, { "data-key": `${label} ${object}` });
  if (field === "view") {
    const others = Object.keys(VIEWS).filter((view) => view !== value);
    return others.map((view) => offer(VIEWS[view], () => run.act("options", { view })));
  }
  if (!other || !run.object(object)?.arrow) return [];
  return offer(OTHER_MOTIONS[other] ?? `Try ${other}`, () => setMotion(run, studio, object, other, { pivot: null }));
}

function overTheHorizon(run, studio) {
  const horizon = horizonOf(run);
  const crosses = ({ points }) => points[0][1] > horizon && points.at(-1)[1] <= horizon;
  return horizon === null ? [] : run.objects.filter((object) => object.arrow && travels(studio, object) && crosses(object.arrow));
}
