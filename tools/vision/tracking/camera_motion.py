"""How a known background lies in each frame of a video."""

from dataclasses import dataclass

import cv2
import numpy as np

from ..images import Size, size_of

SMALL_SIDE = 288
WINDOW = 15
MIN_MATCHES = 8
FAINT, CLEAR = 1.0, 3.0
"""The contrast of a landmark that is worth trying, and of one that compression leaves alone."""
EDGE, EDGE_PIXELS = 12, 200
BENT = 1.8
"""Small pixels by which a landmark may disagree with the rest: a generated background is never quite rigid."""


@dataclass
class Backdrop:
    """A background as one camera sees it. `matrix` takes its pixels to the frame's."""

    plate: np.ndarray
    matrix: np.ndarray
    picture: np.ndarray
    detail: np.ndarray
    landmarks: np.ndarray
    contrast: np.ndarray

    @property
    def blank(self) -> bool:
        """Whether it would look much the same to a camera that moved."""
        return int((self.contrast > CLEAR).sum()) < 3 * MIN_MATCHES


def backdrop_of(plate: np.ndarray, matrix: np.ndarray, size: Size) -> Backdrop:
    image = cv2.warpAffine(plate, matrix[:2], size, borderMode=cv2.BORDER_REFLECT)
    detail = _detail(image)
    known = cv2.warpAffine(np.ones(plate.shape[:2], np.uint8), (_shrink(size) @ matrix)[:2], size_of(detail))
    known = cv2.erode(known, np.ones((9, 9), np.uint8), borderValue=0)
    # Corners are ranked on clipped detail, so that a few strong ones do not crowd out the rest.
    corners = cv2.goodFeaturesToTrack(detail.clip(112, 144), 90, 0.02, WINDOW - 3, mask=known, blockSize=7)
    landmarks = np.zeros((0, 2), np.float32) if corners is None else corners.reshape(-1, 2)
    columns, rows = landmarks.astype(int).T
    contrast = cv2.blur(abs(detail.astype(np.float32) - 128), (WINDOW, WINDOW))[rows, columns]
    return Backdrop(plate, matrix, image, detail, landmarks[contrast > FAINT], contrast[contrast > FAINT])


def follow_camera(before: Backdrop, frame: np.ndarray, prediction: np.ndarray) -> tuple[Backdrop, np.ndarray | None]:
    """The backdrop that fits `frame`, and the points of the plate that prove it; None if nothing does.

    The search starts from the last camera or from `prediction`, whichever fits better, so that errors do not pile up.
    """
    shrink = _shrink(size_of(frame))
    detail = _detail(frame)
    starts = sorted(
        [before, _moved_to(before, prediction)], key=lambda start: cv2.norm(start.detail, detail, cv2.NORM_L1)
    )
    for backdrop in starts:
        if found := _match(backdrop, detail):
            step, points = found
            in_plate = carried(np.linalg.inv(shrink @ backdrop.matrix), points)
            return _moved_to(backdrop, np.linalg.inv(shrink) @ step @ shrink @ backdrop.matrix), in_plate
    # With too few corners to search by, straight edges can still confirm a camera.
    backdrop = starts[0]
    edges = abs(relief := backdrop.detail - np.float32(128)) > EDGE
    kept = edges & ((detail - np.float32(128)) * np.sign(relief) > EDGE / 2)
    if kept.sum() < max(EDGE_PIXELS, 0.65 * edges.sum()):
        return backdrop, None
    return backdrop, carried(np.linalg.inv(shrink @ backdrop.matrix), np.argwhere(kept)[:, ::-1])


def carried(matrix: np.ndarray, points: np.ndarray) -> np.ndarray:
    return points @ matrix[:2, :2].T + matrix[:2, 2]


def _moved_to(backdrop: Backdrop, matrix: np.ndarray) -> Backdrop:
    corners = np.array([(0, 0), size_of(backdrop.plate)])
    if abs(carried(matrix, corners) - carried(backdrop.matrix, corners)).max() < 0.6:
        return backdrop
    return backdrop_of(backdrop.plate, matrix, size_of(backdrop.picture))


def _match(backdrop: Backdrop, detail: np.ndarray) -> tuple[np.ndarray, np.ndarray] | None:
    """The similarity that takes the backdrop's landmarks to where they are in `detail`, and those that agree."""
    points = backdrop.landmarks
    if len(points) < MIN_MATCHES:
        return None
    stop = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 12, 0.03)
    moved, status, error = cv2.calcOpticalFlowPyrLK(
        backdrop.detail, detail, points, points.copy(), winSize=(WINDOW, WINDOW), maxLevel=2, criteria=stop
    )
    alike = (status.ravel() == 1) & (error.ravel() < 0.8 * backdrop.contrast)
    if alike.sum() < MIN_MATCHES:
        return None
    step, agree = cv2.estimateAffinePartial2D(points[alike], moved[alike], ransacReprojThreshold=BENT)
    if step is None or agree.sum() < max(MIN_MATCHES, 0.12 * len(points)):
        return None
    return np.vstack([step, (0, 0, 1)]), points[alike][agree.ravel() == 1]


def _shrink(size: Size) -> np.ndarray:
    x, y = np.divide(_small(size), size)
    return np.array([[x, 0, (x - 1) / 2], [0, y, (y - 1) / 2], [0, 0, 1]])


def _small(size: Size) -> Size:
    scale = min(1.0, SMALL_SIDE / max(size))
    return max(1, round(size[0] * scale)), max(1, round(size[1] * scale))


def _detail(image: np.ndarray) -> np.ndarray:
    """A small grey image without its broad shading, so that relighting leaves it alone."""
    grey = cv2.resize(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY), _small(size_of(image)), interpolation=cv2.INTER_AREA)
    fine = cv2.GaussianBlur(grey.astype(np.float32), (0, 0), 0.8)
    return cv2.addWeighted(fine, 3, cv2.blur(fine, (WINDOW, WINDOW)), -3, 128, dtype=cv2.CV_8U)
