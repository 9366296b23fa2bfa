"""Shards, particles and liquids. Each is a seeded function of time, and so the same at any frame rate."""

from collections.abc import Mapping

from ..matter import Mass, Particles, Pour, Shards, Splash
from ..plan import Plan
from ..tracks import Track
from ..warps.deformation import Deformation
from .liquids import poured, splashed, stream_of
from .particles import drifting
from .shards import shattered

LEAST_GRAVITY = 0.01
"""A flight with none would never end."""


def masses_of(
    plan: Plan, tracks: Mapping[str, Track], warps: Mapping[str, Deformation], gravities: Mapping[str, float]
) -> dict[str, Mass]:
    masses = {}
    gravities = {name: max(gravity, LEAST_GRAVITY) for name, gravity in gravities.items()}
    streams = {
        one.name: stream_of(plan, one, one.matter, tracks[one.name], gravities[one.name])
        for one in plan.layers
        if isinstance(one.matter, Pour)
    }
    for layer in plan.layers:
        name = layer.name
        match layer.matter:
            case Shards():
                masses[name] = shattered(plan, layer, layer.matter, tracks[name], warps.get(name), gravities[name])
            case Particles():
                masses[name] = drifting(plan, layer, layer.matter, gravities[name])
            case Pour():
                masses[name] = poured(plan, layer, streams, gravities[name])
            case Splash():
                masses[name] = splashed(plan, layer, layer.matter, tracks[name], gravities[name])
    return masses
