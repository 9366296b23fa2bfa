"""Lifting objects out of a picture: their cut-outs, and the background behind them."""

import cv2
import numpy as np

MARGIN = 3


def grown(mask: np.ndarray, pixels: int) -> np.ndarray:
    disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * pixels + 1, 2 * pixels + 1))
    return cv2.dilate(mask.astype(np.uint8), disc) > 0


def filled(picture: np.ndarray, hole: np.ndarray) -> np.ndarray:
    import patchmatch

    patchmatch.set_random_seed(0)
    return patchmatch.inpaint(picture, grown(hole, MARGIN), patch_size=3)


def cut_out(picture: np.ndarray, mask: np.ndarray) -> tuple[np.ndarray, tuple[int, int]]:
    """The object as RGBA with a soft edge, and the pixel of the picture where its top left corner lies."""
    left, top, width, height = cv2.boundingRect(grown(mask, MARGIN).astype(np.uint8))
    alpha = cv2.GaussianBlur(mask.astype(np.uint8) * 255, (0, 0), 0.7)
    return np.dstack([picture, alpha])[top : top + height, left : left + width], (left, top)
