"""The motion that an arrow asks for, where nothing is in its way."""

import numpy as np

from .curves import as_complex, distance_to_segment, extent_of, simplified
from .laws.fitting import fit_law
from .laws.law import Schedule
from .laws.primitives import Parameters, primitive_named
from .part import Pair
from .plan import Fitted, State
from .tracks import centres

WOBBLE = 0.01
"""A drawn arrow's wobble that is smaller than this share of its extent is the hand's, and is not followed."""
LAW_WOBBLE = 0.08


def way_of(start: State, arrow: list[Pair], aspect: float, wobble: float = WOBBLE) -> np.ndarray:
    """The points that an object's centre passes as the point under the arrow's tail follows it, in frame heights."""
    points = as_complex((np.array(arrow) - arrow[0] + (start.x, start.y)) * (aspect, 1))
    return simplified(points, wobble * extent_of(points))


def along_arrow(
    start: State,
    arrow: list[Pair],
    primitive: str | None,
    aspect: float,
    seconds: float,
    pace: float = 1.0,
    held: Parameters | None = None,
) -> Fitted:
    way = way_of(start, arrow, aspect)
    name = primitive or ("linear" if len(way) == 2 else "path")
    law = primitive_named(name)
    if name == "hold":
        return Fitted(states=[start, start.model_copy(update={"t": seconds})], primitives=[name])
    if law.doubts and not law.grounded:
        # A hand cannot draw a law exactly, so only the arrow's landmarks are kept.
        way = way_of(start, arrow, aspect, LAW_WOBBLE)
        if not law.impacts and len(way) > 3 and name != "orbit":
            way = way[[0, distance_to_segment(way, way[0], way[-1]).argmax(), -1]]
        # A bounce that is drawn with no landing on the way finds its own hops.
        if (
            law.impacts
            and not (np.imag(way)[1:-1] > np.maximum(np.imag(way)[:-2], np.imag(way)[2:])).any()
            and way[0] != way[-1]
        ):
            way = way[[0, -1]]
    times, parameters = law.schedule(way, seconds)
    parameters |= held or {}
    if "period" not in parameters and times[-1] < seconds:
        times = times * min(1 / pace, seconds / times[-1])
    if law.doubts and len(way) > 2:
        times = fit_law(law, times, way, parameters, approximate=True).times
    return through(start, way, name, (times, parameters), aspect)


def course_of(arrow: list[Pair], primitive: str | None, aspect: float, seconds: float) -> list[Pair]:
    """Where the point under an arrow's tail goes, as a few points: a law need not keep to the arrow."""
    if primitive is None or primitive_named(primitive).grounded:
        return arrow
    motion = along_arrow(State(x=arrow[0][0], y=arrow[0][1]), arrow, primitive, aspect, seconds)
    times, rows = np.array([one.t for one in motion.states]), np.array([one.row() for one in motion.states])
    fit = fit_law(primitive_named(primitive), times, centres(rows, aspect), motion.parameters)
    way = simplified(fit.path(np.linspace(0, times[-1], 80)), 0.03 * fit.extent)
    return [arrow[0], *((z.real / aspect, z.imag) for z in way[1:].tolist())]


def through(start: State, way: np.ndarray, primitive: str, schedule: Schedule, aspect: float) -> Fitted:
    """One primitive through a way's points, as `schedule` times them."""
    times, parameters = schedule
    states = [
        start.model_copy(update={"t": round(float(t), 4), "x": round(z.real / aspect, 5), "y": round(z.imag, 5)})
        for t, z in zip(times, way.tolist(), strict=True)
    ]
    return Fitted(states=states, primitives=[primitive], parameters={k: round(v, 5) for k, v in parameters.items()})
