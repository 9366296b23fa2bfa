"""Path-traces `ball.jpg`, the demo's picture: a beach ball in the air above a wooden floor. Takes a few minutes."""

from pathlib import Path

import cv2
import numpy as np

WIDTH, HEIGHT, SAMPLES, BOUNCES = 832, 480, 96, 3
EYE, FOCAL, HORIZON = np.array([0, 1.0, -4.2], np.float32), 900, 200
CENTRE, RADIUS, WALL = np.array([-1.24, 1.38, 0], np.float32), 0.21, 1.5
LAMP, LAMP_SIZE, LAMP_COLOUR = np.array([-2.0, 6.5, -2.6]), 1.6, np.array([1.0, 0.93, 0.82]) * 0.95
SKY = np.array([0.50, 0.54, 0.60])
rng = np.random.default_rng(3)
NOISE = rng.random((256, 256)).astype(np.float32)


def unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)


def noise(u: np.ndarray, v: np.ndarray, octaves: int = 4) -> np.ndarray:
    total = np.zeros(len(u))
    for octave in range(octaves):
        x, y = ((2**octave * n % 256).astype(np.float32).reshape(HEIGHT, WIDTH) for n in (u, v))
        total += (cv2.remap(NOISE, x, y, cv2.INTER_CUBIC, borderMode=cv2.BORDER_WRAP).ravel() - 0.5) / 1.6**octave
    return total


def ball_distance(origin: np.ndarray, ray: np.ndarray) -> np.ndarray:
    along = ((CENTRE - origin) * ray).sum(-1)
    square = along**2 - ((CENTRE - origin) ** 2).sum(-1) + RADIUS**2
    distance = along - np.sqrt(np.maximum(square, 0))
    return np.where((square > 0) & (distance > 1e-4), distance, np.inf)


def floor_colour(point: np.ndarray) -> np.ndarray:
    x, z = point[:, 0], point[:, 2]
    row = np.floor(z / 0.16)
    along = x / 1.7 + np.sin(row * 12.9) * 5
    board = np.sin(row * 78.2 + np.floor(along) * 37.7) * 437.5 % 1
    grain = noise(x * 1.5 + board * 90, z * 45 + 2 * np.sin(x * 2 + board * 20))
    seam = (z / 0.16 % 1 < 0.035) | (along % 1 < 0.002)
    return np.outer((0.82 + 0.3 * board + 0.33 * grain) * np.where(seam, 0.45, 1), [0.46, 0.27, 0.13])


def wall_colour(point: np.ndarray) -> np.ndarray:
    x, y = point[:, 0], point[:, 1]
    plaster = np.outer(1 + 0.07 * noise(x * 2, y * 2, 6) + 0.05 * noise(x * 90, y * 90, 1), [0.50, 0.60, 0.60])
    skirting = np.outer(np.where((y < 0.008) | (abs(y - 0.125) < 0.005), 0.55, 1), [0.86, 0.85, 0.81])
    return np.where((y < 0.16)[:, None], skirting, plaster)


def ball_colour(normal: np.ndarray) -> np.ndarray:
    pole = unit(np.array([0.35, 0.45, -0.8]))
    east = unit(np.cross(pole, [0, 1, 0]))
    turn = (np.arctan2(normal @ east, normal @ np.cross(pole, east)) / np.pi + 1) * 3
    panels = np.array([[0.8, 0.04, 0.03], [0.9, 0.88, 0.82], [0.02, 0.16, 0.65], [0.95, 0.62, 0.02]])
    colour = panels[np.where(normal @ pole > 0.975, 1, np.array([0, 1, 2, 3, 0, 3, 3])[turn.astype(int)])]
    return colour * np.where(abs(turn % 1 - 0.5) > 0.485, 0.6, 1)[:, None]


def sample() -> np.ndarray:
    count = WIDTH * HEIGHT
    rows, columns = np.mgrid[:HEIGHT, :WIDTH].reshape(2, -1) + rng.random((2, count))
    ray = unit(np.stack([columns - WIDTH / 2, HORIZON - rows, np.full(count, FOCAL)], -1))
    lens = rng.normal(0, 0.006, (count, 3)) * (1, 1, 0)
    origin, ray = EYE + lens, unit(ray * (-EYE[2] / ray[:, 2:]) - lens)
    light, carried = np.zeros((count, 3)), np.ones((count, 3))
    for _ in range(BOUNCES):
        planes = np.stack([-origin[:, 1] / ray[:, 1], (WALL - origin[:, 2]) / ray[:, 2]])
        distances = np.vstack([np.where((planes > 1e-4) & (planes < 9), planes, np.inf), ball_distance(origin, ray)])
        thing, escaped = distances.argmin(0)[:, None], np.isinf(distances.min(0))[:, None]
        light += carried * escaped * (SKY + 9 * (ray @ unit(LAMP) > 0.985)[:, None] * (carried.min(1) > 0.99)[:, None])
        carried *= ~escaped
        point = origin + ray * np.where(escaped, 1, distances.min(0)[:, None])
        normal = np.choose(thing, [np.array([0, 1.0, 0]), np.array([0, 0, -1.0]), unit(point - CENTRE)])
        colour = np.choose(thing, [floor_colour(point), wall_colour(point), ball_colour(normal)])
        facing = -(ray * normal).sum(-1, keepdims=True)
        fresnel = (0.045 + 0.955 * (1 - facing) ** 5) * np.array([0.45, 0, 1])[thing]
        glossy = rng.random((count, 1)) < fresnel
        carried *= np.where(glossy, 1, colour)
        origin = point + 1e-3 * normal
        to_lamp = unit(LAMP + rng.uniform(-LAMP_SIZE, LAMP_SIZE, (count, 3)) - origin)
        lit = np.maximum((to_lamp * normal).sum(-1), 0) * np.isinf(ball_distance(origin, to_lamp))
        light += carried * ~glossy * LAMP_COLOUR * (lit * 50 / ((LAMP - origin) ** 2).sum(-1))[:, None]
        scatter = unit(rng.normal(size=(count, 3)))
        ray = unit(np.where(glossy, ray + 2 * facing * normal + 0.1 * scatter, normal + scatter))
    return light.reshape(HEIGHT, WIDTH, 3)


if __name__ == "__main__":
    radiance = sum((sample() for _ in range(SAMPLES)), np.zeros(3)) / SAMPLES
    rows, columns = np.mgrid[-1 : 1 : HEIGHT * 1j, -1 : 1 : WIDTH * 1j]
    exposed = 1 - np.exp(-1.5 * radiance * (1 - 0.16 * (rows**2 + columns**2))[..., None])
    picture = cv2.bilateralFilter((255 * exposed ** (1 / 1.9)).astype(np.uint8), 5, 14, 2)
    cv2.imwrite(str(Path(__file__).with_name("ball.jpg")), picture[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, 93])
