"""Sizes of pictures, as width and height."""

import math

Size = tuple[int, int]


DEFAULT_SIZE: Size = (832, 480)


MAX_SIDE = 4096


def size_like(shape: Size, area: int = math.prod(DEFAULT_SIZE), multiple: int = 32) -> Size:
    """The size of about `area` pixels, with sides divisible by `multiple`, that is closest to `shape` in form."""
    aspect = shape[0] / shape[1]
    across, down = math.sqrt(area * aspect) / multiple, math.sqrt(area / aspect) / multiple
    sizes = [
        (min(max(1, w) * multiple, MAX_SIDE), min(max(1, h) * multiple, MAX_SIDE))
        for w in (math.floor(across), math.ceil(across))
        for h in (math.floor(down), math.ceil(down))
    ]
    # A wrong shape crops the photo, so it counts for more than a wrong area.
    return min(sizes, key=lambda s: 4 * abs(math.log(s[0] / s[1] / aspect)) + abs(math.log(s[0] * s[1] / area)))
