"""One layer's sprites in each frame: its body, shadows, reflection and string."""

from dataclasses import replace
from functools import cache
from pathlib import Path

import cv2
import numpy as np

from ..motion import Solution
from ..motion.anchored import Flow, Mesh, Wheel
from ..motion.appearance import Shadow
from ..motion.base import View
from ..motion.plan import Layer
from ..vision.images import Size, as_bytes, size_of
from .masses import LiquidSprite, MassPainter, molten
from .poses import Poses, rotation_by
from .sprites import Morph, Placed, SphereSprite, Sprite, Stamp, between, load_sprite, stamp
from .warped import FlowSprite, MeshSprite, Tint


class Actor:
    def __init__(
        self, solution: Solution, layer: Layer, poses: Poses, folder: Path, size: Size, times: np.ndarray
    ) -> None:
        self.layer = layer
        self.poses = poses
        self.size = size
        self.view: View = solution.plan.scene.view
        self.times = times
        self.sprites = [load_sprite(folder, appearance, size) for appearance in layer.appearances]
        self.stage = between(layer.appearances, times)
        drawn_at = np.interp(self.stage, range(len(self.sprites)), [look.scale for look in layer.appearances])
        self.scale = poses.scale / drawn_at
        self.unturned = poses.squash * self.scale[:, None, None]
        self.linear = self.unturned @ rotation_by(poses.rotation)
        self.at_home = poses.at_home * self._unchanged()
        self.liquid = layer.liquid and LiquidSprite(self.sprites[0], layer.liquid, size)
        self.rest = np.multiply((layer.start.x, layer.start.y), size)
        self.flow = None
        self.mesh = None
        if isinstance(layer.warp, Flow):
            self.flow = FlowSprite(self.sprites[0], self.rest, layer.warp, size)
        elif warp := solution.warps.get(layer.name):
            self.mesh = MeshSprite(self.sprites[0], self.rest, warp, size)
            if not isinstance(layer.warp, Mesh) and (linear := self.mesh.affine(times)) is not None:
                self.mesh = None
                self.linear = linear
        mesh = layer.warp if isinstance(layer.warp, Mesh) else None
        self.tint = Tint(self.sprites[0], self.rest, mesh, size) if mesh and mesh.tint else None
        self.melts = bool(mesh and mesh.melts and len(layer.outline) > 2)
        self.mass = None
        if mass := solution.masses.get(layer.name):
            sprite = replace(self.sprites[0], pixels=self.tint.at(mass.start)) if self.tint else self.sprites[0]
            self.mass = MassPainter(solution.plan, layer, mass, sprite, folder, size)
        self.sphere: SphereSprite | None = None
        self.morph: Morph | None = None
        self.ground = layer.ground and load_sprite(folder, layer.ground, size)
        self.string = layer.tether and load_sprite(folder, layer.tether, size)
        self.reflection = layer.reflection and load_sprite(folder, layer.reflection, size)
        self.cast = None
        if layer.shadow and layer.shadow.cast:
            light = load_sprite(folder, layer.shadow.cast, size, channels=1)
            self.cast = Sprite(~light.pixels, light.box)

    def still(self) -> np.ndarray:
        """For each frame, whether all is as in the one before."""
        poses = self.poses
        frames = len(self.times)
        columns = [poses.centre, self.linear, poses.opacity, poses.sweep, poses.ground, self.at_home, self.stage]
        if isinstance(warp := self.layer.warp, Mesh) and not self.mass:
            columns.append(np.clip(self.times, *warp.during))
        elif self.liquid or self.mesh or self.flow or self.mass:
            columns.append(self.times)
        rows = np.column_stack([np.reshape(column, (frames, -1)) for column in columns])
        return np.append(False, np.isclose(rows[1:], rows[:-1], 0, 1e-9, equal_nan=True).all(1))

    def placed(self, frame: int) -> tuple[list[Placed], list[Placed], list[Placed]]:
        """Its shadows, its own sprites and its string, each from back to front."""
        shadows, body = self._body(frame)
        if self.mass:
            body = self.mass.around(body, float(self.times[frame]))
        return [] if self.mass and self.mass.mass.ripples else shadows, body, self._tether(frame)

    def _body(self, frame: int) -> tuple[list[Placed], list[Placed]]:
        poses = self.poses
        t = float(self.times[frame])
        if (opacity := float(poses.opacity[frame])) <= 0:
            return [], []
        sprite = self._appearance(float(self.stage[frame]))
        dx, dy, turn = poses.sweep[frame].tolist()
        body = Placed(sprite, poses.centre[frame], self.linear[frame], opacity, (dx, dy, turn))
        if self.liquid:
            sprites = [self.liquid.stream(t, body.centre), self.liquid.body(t)]
            return [], [replace(body, sprite=sprite) for sprite in sprites if sprite]
        if self.flow:
            return [], [replace(body, sprite=self.flow.at(t))]
        if self.mesh:
            return self._deformed(self.mesh, frame, body)
        shadows = self._shadows(frame, body)
        if self.layer.wheels and (way := poses.centre[frame] - self.rest)[0]:
            travelled = np.copysign(np.hypot(*way), way[0]) / self.size[1] / np.sqrt(poses.scale[frame])
            body = replace(body, sprite=with_wheels_turned(sprite, self.layer.wheels, travelled, self.size[1]))
        if poses.roll is not None and len(self.sprites) == 1:
            self.sphere = self.sphere or SphereSprite(sprite, tumbles=self.view != "side")
            body = Placed(
                self.sphere.turned(poses.roll[frame]), body.centre, self.unturned[frame], opacity, (dx, dy, 0)
            )
        return shadows, [body]

    def _deformed(self, mesh: MeshSprite, frame: int, body: Placed) -> tuple[list[Placed], list[Placed]]:
        t = float(self.times[frame])
        pixels = self.tint.at(t) if self.tint else self.sprites[0].pixels
        puddle = molten(self.layer, mesh.deformation, pixels, t, self.view, self.size) if self.melts else []
        if not (sprite := mesh.at(t, pixels)):
            return [], puddle
        if self.layer.resizes:
            # Its shadow and its reflection change their size with it.
            body = replace(body, sprite=Sprite(sprite.pixels, sprite.box - (*body.centre, 0, 0)))
        return self._shadows(frame, body), [replace(one, opacity=body.opacity) for one in (*puddle, Placed(sprite))]

    def _tether(self, frame: int) -> list[Placed]:
        """Its string, if it has one, from the far end to where it is tied on."""
        if not (self.string and (tether := self.layer.tether)):
            return []
        centre, near, far = np.multiply([tether.centre, *tether.ends], self.size)
        tie = self.poses.centre[frame] + self.linear[frame] @ (near - centre)
        if self.mesh:
            tie = self.mesh.deformation.at(tether.ends[0], self.times[frame])[0, 0] * self.size
        top = far
        if tether.pivot and (pivot := np.multiply(tether.pivot, self.size))[1] < far[1] < tie[1]:
            top = pivot + (tie - pivot) * (far[1] - pivot[1]) / (tie[1] - pivot[1])
        was = complex(*(near - far))
        now = complex(*(tie - top))
        linear = rotation_by(np.angle(now)) @ np.diag([abs(now) / abs(was), 1]) @ rotation_by(-np.angle(was))
        return [Placed(self.string, top + linear @ (centre - far), linear, float(self.poses.opacity[frame]))]

    def home(self, share: float) -> Stamp | None:
        """The photo's ground around it."""
        if not (self.ground and self.layer.ground):
            return None
        return stamp(Placed(self.ground, np.multiply(self.layer.ground.centre, self.size), opacity=share), self.size)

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

    def _shadows(self, frame: int, body: Placed) -> list[Placed]:
        """With its reflection. They come in as the photo's own fade."""
        shadow = self.layer.shadow
        strength = body.opacity * (1 - float(self.at_home[frame]))
        if strength <= 0 or not (shadow or self.reflection):
            return []
        rotation = self.poses.rotation[frame]
        grown = np.diag(body.sprite.box[2:] / self.sprites[0].box[2:] * self.scale[frame])
        shadows = []
        if self.reflection:
            # It sinks as the object rises, and fades as that tips over.
            foot = body.centre[1] + self.scale[frame] * body.sprite.hull[:, 1].max()
            height = np.fmax(self.poses.ground[frame] - foot, 0)
            centre = np.array([body.centre[0], foot + 2 * height - grown[1, 1] * self.sprites[0].hull[:, 1].max()])
            upright = 1 if self.layer.ball else max(np.cos(rotation), 0)
            shadows.append(Placed(self.reflection, centre, grown, strength * upright))
        if shadow and self.view != "top":
            shadows += self._shadows_on_floor(frame, body, grown, strength, shadow)
        elif shadow and self.cast:
            # It turns about its own middle, so that it stays on the side away from the light.
            turned = rotation_by(rotation) @ grown if shadow.turns else grown
            middle = self.cast.box[:2] + self.cast.box[2:] / 2
            shadows.append(Placed(self.cast, body.centre + (grown - turned) @ middle, turned, strength))
        return shadows

    def _shadows_on_floor(
        self, frame: int, body: Placed, grown: np.ndarray, strength: float, shadow: Shadow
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
        floor = max(ground, bottom)
        height = (floor - bottom) / radius
        shadows = []
        standing = 0.0
        if self.cast:
            tilt = shadow.turns * np.sin(self.poses.rotation[frame] / 2)
            standing = float(np.exp(-((height / 0.4) ** 2) - (tilt / 0.15) ** 2))
            base = floor - grown[1, 1] * self.sprites[0].hull[:, 1].max()
            shadows.append(Placed(self.cast, np.array([body.centre[0], base]), grown, strength * standing))
        # The higher it is, the wider and fainter its shadow, as under a broad light.
        across = (right - left) / 2 * (1.55 + 0.28 * min(height, 5)) + 0.15 * radius
        middle = np.array([(left + right) / 2, floor - 0.03 * radius])
        fading = (1 - standing) * shadow.darkness / (1 + 0.5 * height)
        return [*shadows, Placed(_soft_shadow(), middle, np.diag([across, 0.17 * across]), strength * fading)]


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
