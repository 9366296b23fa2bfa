// Changing an object's arrow. A change is shown at once, and stands only if the server takes it.

export const timesOf = ({ arrow, times }) => arrow.at ?? (times?.length === arrow.points.length ? times : null);

// Shows the change without sending it, as during a drag.
export function hold(run, name, changes) {
  run.held.set(name, { ...run.object(name).arrow, ...changes });
  run.changed();
}

export async function setArrow(run, name, changes = {}) {
  const arrow = changes && { ...run.object(name).arrow, ...changes };
  run.held.set(name, arrow);
  try {
    return await run.act("arrow", { name, arrow });
  } finally {
    if (run.held.get(name) === arrow) run.held.delete(name);
    run.changed();
  }
}

// A new point before the one at `index`, midway unless it is given.
export function withPoint({ points, at }, index, point) {
  const midway = (a, b) => (a + b) / 2;
  point ??= points[index].map((n, axis) => midway(n, points[index - 1][axis]));
  return { points: points.toSpliced(index, 0, point), at: at && at.toSpliced(index, 0, midway(at[index - 1], at[index])) };
}

export const withoutPoint = ({ points, at }, index) => ({
  points: points.toSpliced(index, 1),
  at: at && at.toSpliced(index, 1),
});

// A straight arrow in place of the old one, at the old one's times.
export const redrawn = (old, points) => ({ points, at: old?.at ? [old.at[0], old.at.at(-1)] : null });

export const pointName = ({ points }, index) => (!index ? "Tail" : index < points.length - 1 ? `Bend ${index}` : "Head");
