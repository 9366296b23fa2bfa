// Changing the run's arrows. An arrow is known by the object that it starts on.

// Gives `owner` this arrow, or none. With no owner, the server finds the object at the arrow's tail.
export function setArrow(run, owner, arrow) {
  // Worked out when it is sent, so that it builds on the changes that were made before it.
  return run.act("arrows", () => {
    const arrows = run.state.sketch.arrows.filter((one) => one.owner);
    const index = arrows.findIndex((one) => one.owner === owner);
    arrows.splice(index < 0 ? arrows.length : index, 1, ...(arrow ? [{ ...arrows[index], ...arrow }] : []));
    return { arrows: arrows.map(({ points, motion }) => ({ points, motion })) };
  });
}

export const arrowOf = (run, owner) => run.state.sketch.arrows.find((arrow) => arrow.owner === owner);
