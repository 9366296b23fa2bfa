"""One layer's sprites in each frame: its body, shadows, reflection and string."""

from dataclasses import replace
from functools import cache
from pathlib import Path

import cv2
import numpy as np

from ..motion.anchored import Flow, Mesh, Wheel
from ..motion.base import View
from ..motion.plan import Layer
from ..vision.images import Size, as_bytes, size_of
from .masses import LiquidSprite, MassPainter, molten
from .poses import Poses, rotation_by
from .sprites import Morph, Placed, SphereSprite, Sprite, Stamp, between, load_sprite, stamp, uncovered_by
from .warped import FlowSprite, MeshSprite, Tint


class Actor:
    def __init__(self, layer: Layer, poses: Poses, folder: Path, size: Size, view: View, times: np.ndarray) -> None:
        self.layer = layer
        self.poses = poses
        self.size = size
        self.view: View = view
        self.times = times
        self.sprites = [load_sprite(folder, appearance, size) for appearance in layer.appearances]
        self.stage = between(layer.appearances, times)
        drawn_at = np.interp(self.stage, range(len(self.sprites)), [look.scale for look in layer.appearances])
        self.scale = poses.scale / drawn_at
        self.unturned = poses.squash * self.scale[:, None, None]
        self.linear = self.unturned @ rotation_by(poses.rotation)
        self.at_home = poses.at_home * self._unchanged()
        self.pool = layer.liquid and LiquidSprite(self.sprites[0], layer.liquid, size)
        self.rest = np.multiply((layer.start.x, layer.start.y), size)
        self.current = None
        self.mesh = None
        if isinstance(layer.warp, Flow):
            self.current = FlowSprite(self.sprites[0], self.rest, layer.warp, size)
        elif poses.warp:
            self.mesh = MeshSprite(self.sprites[0], self.rest, poses.warp, size)
            if not isinstance(layer.warp, Mesh) and (linear := self.mesh.affine(times)) is not None:
                self.mesh = None
                self.linear = linear
        mesh = layer.warp if isinstance(layer.warp, Mesh) else None
        self.tint = Tint(self.sprites[0], self.rest, mesh, size) if mesh and mesh.tint else None
        self.melts = bool(mesh and mesh.melts and len(layer.outline) > 2)
        self.mass: MassPainter | None = None
        self.globe: SphereSprite | None = None
        self.morph: Morph | None = None
        self.ground = layer.ground and load_sprite(folder, layer.ground, size)
        self.string = layer.tether and load_sprite(folder, layer.tether, size)
        self.reflection = layer.reflection and load_sprite(folder, layer.reflection, size)
        self.cast = None
        if layer.shadow and layer.shadow.cast:
            light = load_sprite(folder, layer.shadow.cast, size, channels=1)
            self.cast = Sprite(~light.pixels, light.box)
        self.uncovered = uncovered_by(layer.behind, folder, size)

    def still(self) -> np.ndarray:
        """For each frame, whether all is as in the one before."""
        poses = self.poses
        frames = len(self.times)
        columns = [poses.centre, self.linear, poses.opacity, poses.sweep, poses.ground, self.at_home, self.stage]
        if isinstance(warp := self.layer.warp, Mesh) and not self.mass:
            columns.append(np.clip(self.times, *warp.during))
        elif self.pool or self.mesh or self.current or self.mass:
            columns.append(self.times)
        rows = np.column_stack([np.reshape(column, (frames, -1)) for column in columns])
        return np.append(False, np.isclose(rows[1:], rows[:-1], 0, 1e-9, equal_nan=True).all(1))

    def placed(self, frame: int) -> tuple[list[Placed], list[Placed]]:
        """Its shadows and its own sprites, each from back to front."""
        shadows, body = self._body(frame)
        if not self.mass:
            return shadows, body
        t = float(self.times[frame])
        behind, in_front = self.mass.placed(t)
        if self.mass.mass.ripples:
            shadows = []
            body = [self.mass.afloat(one, t) for one in body]
        return shadows, [*behind, *body, *in_front]

    def _body(self, frame: int) -> tuple[list[Placed], list[Placed]]:
        poses = self.poses
        t = float(self.times[frame])
        if (opacity := float(poses.opacity[frame])) <= 0:
            return [], []
        sprite = self._appearance(float(self.stage[frame]))
        dx, dy, turn = poses.sweep[frame].tolist()
        body = Placed(sprite, self.linear[frame], poses.centre[frame], opacity, (dx, dy, turn))
        if self.pool:
            sprites = [self.pool.stream(t, body.centre), self.pool.body(t)]
            return [], [replace(body, sprite=sprite) for sprite in sprites if sprite]
        if self.current:
            return [], [replace(body, sprite=self.current.at(t))]
        # What only changes its size stands where it stood, though its centre sinks.
        stands = self.layer.stays_anchored and isinstance(self.layer.warp, Mesh) and not self.layer.warp.handles
        shadows = self._shadows(0, replace(body, centre=self.rest)) if stands else self._shadows(frame, body)
        shadows = self._reflections(frame, body) + shadows
        if self.mesh:
            return shadows, self._deformed(self.mesh, t, opacity)
        if self.layer.wheels and (way := poses.centre[frame] - self.rest)[0]:
            travelled = np.copysign(np.hypot(*way), way[0]) / self.size[1] / np.sqrt(poses.scale[frame])
            body = replace(body, sprite=with_wheels_turned(sprite, self.layer.wheels, travelled, self.size[1]))
        if poses.roll is not None and len(self.sprites) == 1:
            self.globe = self.globe or SphereSprite(sprite, tumbles=self.view != "side")
            body = Placed(self.globe.turned(poses.roll[frame]), self.unturned[frame], body.centre, opacity, (dx, dy, 0))
        return shadows, [body]

    def _deformed(self, mesh: MeshSprite, t: float, opacity: float) -> list[Placed]:
        pixels = self.tint.at(t) if self.tint else self.sprites[0].pixels
        puddle = molten(self.layer, mesh.deformation, pixels, t, self.view, self.size) if self.melts else []
        sprites = [*(one.sprite for one in puddle), mesh.at(t, pixels)]
        return [Placed(sprite, np.eye(2), np.zeros(2), opacity) for sprite in sprites if sprite]

    def tether(self, frame: int) -> list[Placed]:
        """Its string, if it has one, from the far end to where it is tied on."""
        if not (self.string and (tether := self.layer.tether)):
            return []
        centre, near, far = np.multiply([tether.centre, *tether.ends], self.size)
        tie = self.poses.centre[frame] + self.linear[frame] @ (near - centre)
        top = far
        if tether.pivot and (pivot := np.multiply(tether.pivot, self.size))[1] < far[1] < tie[1]:
            top = pivot + (tie - pivot) * (far[1] - pivot[1]) / (tie[1] - pivot[1])
        was = complex(*(near - far))
        now = complex(*(tie - top))
        linear = rotation_by(np.angle(now)) @ np.diag([abs(now) / abs(was), 1]) @ rotation_by(-np.angle(was))
        return [Placed(self.string, linear, top + linear @ (centre - far), float(self.poses.opacity[frame]))]

    def home(self, share: float) -> Stamp | None:
        """The photo's ground around it."""
        if not (self.ground and self.layer.ground):
            return None
        return stamp(self.ground, np.eye(2), np.multiply(self.layer.ground.centre, self.size), share, self.size)

    def _unchanged(self) -> np.ndarray:
        """1 while it looks as at first, falling to 0 early in its first morph."""
        images = [appearance.image for appearance in self.layer.appearances]
        last = next((number - 1 for number, image in enumerate(images) if image != images[0]), len(images))
        return np.clip(1 - 3 * (self.stage - last), 0, 1).round(2)

    def _appearance(self, stage: float) -> Sprite:
        number = int(stage)
        looks = self.layer.appearances
        if stage == number or looks[number].image == looks[number + 1].image:
            return self.sprites[number]
        if not self.morph or self.morph.ends[0] is not self.sprites[number]:
            self.morph = Morph(self.sprites[number], self.sprites[number + 1])
        return self.morph.at(stage - number)

    def _reflections(self, frame: int, body: Placed) -> list[Placed]:
        """It sinks as the object rises, and fades as that tips over."""
        if not self.reflection:
            return []
        foot = body.centre[1] + self.scale[frame] * self.sprites[0].hull[:, 1].max()
        height = 0 if self.view == "top" else np.fmax(self.poses.ground[frame] - foot, 0)
        upright = 1 if self.layer.ball else max(np.cos(self.poses.rotation[frame]), 0)
        strength = float(body.opacity * (1 - self.at_home[frame]) * upright)
        return [Placed(self.reflection, self.scale[frame] * np.eye(2), np.add(body.centre, (0, 2 * height)), strength)]

    def _shadows(self, frame: int, body: Placed) -> list[Placed]:
        shadow = self.layer.shadow
        strength = body.opacity * (1 - float(self.at_home[frame]))
        if not shadow or strength <= 0:
            return []
        grown = np.diag(body.sprite.box[2:] / self.sprites[0].box[2:] * self.scale[frame])
        if self.view == "top":
            if not self.cast:
                return []
            if not shadow.turns:
                return [Placed(self.cast, grown, body.centre, strength)]
            # It turns about its own middle, so that it stays on the side away from the light.
            turned = rotation_by(self.poses.rotation[frame]) @ grown
            middle = self.cast.box[:2] + self.cast.box[2:] / 2
            return [Placed(self.cast, turned, body.centre + (grown - turned) @ middle, strength)]
        return self._shadows_on_floor(frame, body, grown, strength, shadow.darkness)

    def _shadows_on_floor(
        self, frame: int, body: Placed, grown: np.ndarray, strength: float, darkness: float
    ) -> list[Placed]:
        if np.isnan(ground := float(self.poses.ground[frame])):
            return []
        if len(self.sprites) > 1 and self.layer.outline:
            # The plan's ground fits its outline, which does not morph. It is moved to fit the last appearance.
            foot = max(y for _, y in self.layer.outline) * self.size[1]
            last = self.layer.appearances[-1]
            touching = ground < body.centre[1] + foot * self.poses.scale[frame] + 1
            ground = -np.inf if touching else ground + self.sprites[-1].hull[:, 1].max() - foot * last.scale
        outline = body.sprite.hull @ body.linear.T + body.centre
        left, top = outline.min(0).tolist()
        right, bottom = outline.max(0).tolist()
        radius = max(right - left + bottom - top, 1) / 4
        height = max(ground - bottom, 0) / radius
        shadows = []
        standing = 0.0
        floor = bottom + height * radius
        if self.cast:
            tilt = self.layer.shadow and self.layer.shadow.turns and np.sin(self.poses.rotation[frame] / 2)
            standing = float(np.exp(-((height / 0.4) ** 2) - ((tilt or 0) / 0.15) ** 2))
            base = floor - grown[1, 1] * self.sprites[0].hull[:, 1].max()
            shadows.append(Placed(self.cast, grown, np.array([body.centre[0], base]), strength * standing))
        # The higher it is, the wider and fainter its shadow, as under a broad light.
        across = (right - left) / 2 * (1.55 + 0.28 * min(height, 5)) + 0.15 * radius
        middle = np.array([(left + right) / 2, floor - 0.03 * radius])
        fading = (1 - standing) * darkness / (1 + 0.5 * height)
        return [*shadows, Placed(_soft_shadow(), np.diag([across, 0.17 * across]), middle, strength * fading)]


@cache
def _soft_shadow() -> Sprite:
    rows, columns = np.ogrid[-1:1:32j, -1:1:64j]
    out = np.minimum(np.hypot(rows, columns), 1)
    return Sprite(as_bytes(255 * (1 - out**3) ** 2), np.array([-1.0, -1, 2, 2]))


def with_wheels_turned(sprite: Sprite, wheels: list[Wheel], travelled: float, height: int) -> Sprite:
    """`travelled` is to the right, in frame heights. `height` is the frame's, in pixels."""
    pixels = sprite.pixels.copy()
    zoom = size_of(sprite.pixels) / sprite.box[2:]
    for wheel in wheels:
        centre = (np.multiply(wheel.centre, height) - sprite.box[:2]) * zoom - 0.5
        radii = np.array([wheel.tilt, 1]) * wheel.radius * height * zoom
        low = np.maximum(centre - radii - 1, 0).astype(int)
        right, bottom = np.clip(centre + radii + 3, 0, size_of(pixels)).astype(int)
        if not (near := pixels[low[1] : bottom, low[0] : right]).size:
            continue
        back = radii[:, None] * rotation_by(-travelled / wheel.tilt / (wheel.tyre or wheel.radius)) / radii
        matrix = np.column_stack([back, centre + back @ (low - centre)])
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        turned = cv2.warpAffine(sprite.pixels, matrix, size_of(near), flags=flags)
        rows, columns = np.ogrid[low[1] : bottom, low[0] : right]
        out = np.hypot((columns - centre[0]) / radii[0], (rows - centre[1]) / radii[1])
        share = np.clip((1 - out) * radii[1] / 1.5 + 0.5, 0, 1).astype(np.float32)
        near[:] = cv2.blendLinear(turned, near.copy(), share, 1 - share)
    return Sprite(pixels, sprite.box)
