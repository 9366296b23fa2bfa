"""Putting one picture under another's light, so that what still differs between them is a real change."""

import cv2
import numpy as np

from .images import resized, size_of

SAMPLES = (40, 30)
DEGREE = 4
"""Of the polynomial that shading follows: enough for a pool of lamplight, too little for an object."""
BLACK = 4
"""Added before taking logarithms."""


def relit(
    picture: np.ndarray, like: np.ndarray, ignore: np.ndarray | None = None, degree: int = DEGREE, contrast: bool = True
) -> np.ndarray:
    """`picture` under the exposure, contrast, colour cast and smooth shading of `like`, which shows the same view.

    Things that differ between the two are outvoted. `ignore` marks those that are known. A low `degree` is quicker.
    A bare background of one colour cannot tell `contrast`, and a wrong one would change the colours of all else.
    """
    # Averaging is quick only by whole factors.
    fine = (cv2.resize(one, (6 * SAMPLES[0], 6 * SAMPLES[1])) for one in (picture, like))
    own, other = (resized(one, SAMPLES).reshape(-1, 3).astype(np.float32) + BLACK for one in fine)
    y, x = (axis.ravel() for axis in np.mgrid[-1 : 1 : SAMPLES[1] * 1j, -1 : 1 : SAMPLES[0] * 1j])
    field = np.polynomial.legendre.legvander2d(x, y, (degree, degree))
    degrees = np.add.outer(range(degree + 1), range(degree + 1)).ravel()
    field, degrees = field[:, degrees <= degree], degrees[degrees <= degree]
    middle = np.log(own).mean()
    # A field of gain that all channels share, a field of its own for each, and one exponent.
    per_channel = np.einsum("nf,cd->ncdf", field, np.eye(3)).reshape(len(x), 3, -1)
    terms = np.dstack([np.repeat(field[:, None], 3, 1), per_channel, np.log(own) - middle]).reshape(3 * len(x), -1)
    stiffness = np.diag([*(1e-4 + 0.01 * degrees**3), *np.tile(0.3 + degrees**2, 3), 3.0 if contrast else 3e3])

    # Dark pixels say little about gain, and clipped ones nothing.
    trust = (np.minimum(own, other) / 128) ** 2 * np.where(np.maximum(own, other) > 253 + BLACK, 0.02, 1) + 1e-6
    if ignore is not None:
        trust *= 1.001 - resized(ignore.astype(np.float32), SAMPLES).reshape(-1, 1).clip(0, 0.25) * 4
    wanted = np.log(other / own)
    fitted = np.quantile(wanted, 0.5, axis=0, weights=np.sqrt(trust), method="inverted_cdf")
    for spread in (0.2, 0.1, 0.05, 0.03, 0.03):
        miss = np.abs((wanted - fitted) * other).max(axis=1, keepdims=True) / other.max(axis=1, keepdims=True)
        weighted = terms * (trust / (1 + (miss / spread) ** 2) ** 2).reshape(-1, 1)
        solved = np.linalg.solve(weighted.T @ terms + stiffness, weighted.T @ wanted.ravel())
        fitted = (terms @ solved).reshape(-1, 3)

    shared, *own_fields = solved[:-1].reshape(4, -1)
    gains = np.exp(field @ (shared + np.array(own_fields)).T).astype(np.float32)
    levels = np.arange(256) + BLACK
    curve = (levels * np.exp(solved[-1] * (np.log(levels) - middle))).astype(np.float32)
    lit = cv2.multiply(cv2.LUT(picture, curve), cv2.resize(gains.reshape(*SAMPLES[::-1], 3), size_of(picture)))
    return cv2.addWeighted(lit, 1, lit, 0, -BLACK, dtype=cv2.CV_8U)
