"""Images in and out. Inside the program an image is an sRGB array of bytes, shaped (height, width, channels)."""

import io
import math
import struct
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import cv2
import numpy as np

from ..errors import InputError

Box = tuple[float, float, float, float]
PixelBox = tuple[int, int, int, int]
MAX_PIXELS = 120_000_000
Size = tuple[int, int]
MAX_SIDE = 4096
T = TypeVar("T")
RECENT_BYTES = 32e6
_recent_images: dict[bytes, np.ndarray] = {}
"""By their files' content. A turn reads each mask dozens of times."""


def open_photo(source: Path | bytes, name: str = "") -> np.ndarray:
    """The image as a viewer shows it: upright, in sRGB, on white where transparent, and without its metadata."""
    colours, alpha = open_channels(source, name)
    if colours.dtype != np.uint8:
        colours = (colours >> 8).astype(np.uint8)
    if alpha is None:
        return colours
    return as_bytes(255 - (255 - colours) * (alpha[..., None] / np.float32(255)))


def open_channels(source: Path | bytes, name: str = "") -> tuple[np.ndarray, np.ndarray | None]:
    """The upright sRGB colours, which keep 16 bits if they are grey, and the alpha channel if there is one."""
    from PIL import Image, ImageCms, ImageOps
    from pillow_heif import register_heif_opener

    register_heif_opener()
    Image.MAX_IMAGE_PIXELS = None
    name = name or (str(source) if isinstance(source, Path) else "The picture")
    try:
        with Image.open(io.BytesIO(source) if isinstance(source, bytes) else source) as file:
            if file.width * file.height > MAX_PIXELS:
                raise InputError(
                    f"{name} is {file.width}x{file.height}; the limit is {MAX_PIXELS // 10**6} megapixels."
                )
            if file.format == "HEIF" and _cut_short(source if isinstance(source, bytes) else source.read_bytes()):
                raise OSError("image file is truncated")
            # In place, and below converted only if need be: each copy of a large photo takes as long as decoding it.
            ImageOps.exif_transpose(image := file, in_place=True)
            profile = file.info.get("icc_profile")
    except Image.UnidentifiedImageError:
        raise InputError(f"{name} is not an image. Give a JPEG, PNG, WebP, HEIC or AVIF file.") from None
    except (OSError, SyntaxError, ValueError, EOFError) as error:
        raise InputError(f"{name} cannot be read: {getattr(error, 'strerror', None) or error}.") from None
    if image.mode.startswith("I"):
        return np.dstack([np.asarray(image).astype(np.uint16)] * 3), None
    alpha = image.convert("RGBA").getchannel("A") if image.has_transparency_data else None
    image.info.pop("transparency", None)
    if image.mode not in ("RGB", "CMYK", "L"):
        image = image.convert("L" if image.mode == "LA" else "RGB")
    if profile:
        try:
            srgb = ImageCms.createProfile("sRGB")
            image = ImageCms.profileToProfile(image, io.BytesIO(profile), srgb, outputMode="RGB") or image
        except ImageCms.PyCMSError:
            pass  # Viewers ignore a broken profile too.
    return np.array(image if image.mode == "RGB" else image.convert("RGB")), alpha and np.array(alpha)


def _cut_short(heif: bytes) -> bool:
    """Whether the file ends within its image data. The decoder would paint the rest green, and say nothing."""
    end = 0
    kind = b""
    while kind != b"mdat" and end + 16 <= len(heif):
        length, kind, long_length = struct.unpack_from(">I4sQ", heif, end)
        end += (long_length if length == 1 else length) or len(heif) - end
    return end > len(heif)


def lab_of(image: np.ndarray) -> np.ndarray:
    """In CIELAB, with lightness from 0 to 100."""
    return cv2.cvtColor(image.astype(np.float32) / 255, cv2.COLOR_RGB2Lab)


def size_of(image: np.ndarray) -> Size:
    return image.shape[1], image.shape[0]


def resized(image: np.ndarray, size: Size) -> np.ndarray:
    if size_of(image) == size:
        return image
    return cv2.resize(image, size, interpolation=cv2.INTER_AREA if size[0] < image.shape[1] else cv2.INTER_CUBIC)


def zoomed(image: np.ndarray, zoom: float, least: int = 1) -> np.ndarray:
    """With no side shorter than `least`."""
    return resized(image, (max(least, round(image.shape[1] * zoom)), max(least, round(image.shape[0] * zoom))))


def middle_box(photo: Size, shape: Size) -> PixelBox:
    """The largest box in the middle of the photo that has the form of `shape`."""
    scale = min(photo[0] / shape[0], photo[1] / shape[1])
    width, height = max(1, round(shape[0] * scale)), max(1, round(shape[1] * scale))
    left, top = (photo[0] - width) // 2, (photo[1] - height) // 2
    return left, top, left + width, top + height


def cropped_to(image: np.ndarray, size: Size, box: PixelBox | None = None) -> np.ndarray:
    """A box of the image, or else its middle, at `size`. Beyond the image, its edges run on in a blur."""
    left, top, right, bottom = box or middle_box(size_of(image), size)
    inner = image[max(top, 0) : bottom, max(left, 0) : right]
    if size_of(inner) == (right - left, bottom - top):
        return resized(inner, size)
    start = np.maximum((-left, -top), 0) / (right - left, bottom - top) * size
    x, y = start.round().astype(int)
    across, down = size_of(inner) / np.array((right - left, bottom - top)) * size
    inner = resized(inner, (min(round(across), size[0] - x), min(round(down), size[1] - y)))
    whole = cv2.copyMakeBorder(
        inner, y, size[1] - y - len(inner), x, size[0] - x - inner.shape[1], cv2.BORDER_REPLICATE
    )
    whole = cv2.blur(cv2.blur(whole, reach := (max(size) // 12 + 1,) * 2), reach)
    whole[y : y + len(inner), x : x + inner.shape[1]] = inner
    return whole


def encode(image: np.ndarray, suffix: str = ".png") -> bytes:
    """A grey, RGB or RGBA image as the bytes of a file."""
    if image.ndim == 3:
        image = cv2.cvtColor(image, cv2.COLOR_RGB2BGR if image.shape[2] == 3 else cv2.COLOR_RGBA2BGRA)
    return cv2.imencode(suffix, image, [cv2.IMWRITE_JPEG_QUALITY, 88] if suffix == ".jpg" else [])[1].tobytes()


def read_image(path: Path) -> np.ndarray:
    """An image in the run folder. A PNG has the channels that it was saved with; any other is read as a photo."""
    if path.suffix.lower() != ".png":
        return open_photo(path)
    content = path.read_bytes() if path.is_file() else b""
    if (image := _recent_images.pop(content, None)) is None:
        image = cv2.imdecode(np.frombuffer(content, np.uint8), cv2.IMREAD_UNCHANGED) if content else None
    if image is None:
        raise InputError(f"The picture {path} is missing or damaged.")
    _recent_images[content] = image
    trim(_recent_images, RECENT_BYTES, lambda one: one.nbytes)
    if image.ndim == 2:
        return image.copy()
    return cv2.cvtColor(image, cv2.COLOR_BGR2RGB if image.shape[2] == 3 else cv2.COLOR_BGRA2RGBA)


def trim(recent: dict[Any, T], room: float, size: Callable[[T], int]) -> None:
    """Drop the oldest entries until the rest fit. Other threads may use the dict meanwhile."""
    for key, value in reversed(list(recent.items())):
        room -= size(value)
        if room < 0:
            recent.pop(key, None)


def as_bytes(values: np.ndarray) -> np.ndarray:
    return np.clip(values + 0.5, 0, 255).astype(np.uint8)


DEFAULT_SIZE: Size = (832, 480)


def size_like(shape: Size, area: int = math.prod(DEFAULT_SIZE), multiple: int = 32) -> Size:
    """The size of about `area` pixels, with sides divisible by `multiple`, that is closest to `shape` in form."""
    aspect = shape[0] / shape[1]
    across = math.sqrt(area * aspect) / multiple
    down = math.sqrt(area / aspect) / multiple
    sizes = [
        (min(max(1, w) * multiple, MAX_SIDE), min(max(1, h) * multiple, MAX_SIDE))
        for w in (math.floor(across), math.ceil(across))
        for h in (math.floor(down), math.ceil(down))
    ]
    # A wrong shape crops the photo, so it counts for more than a wrong area.
    return min(sizes, key=lambda s: 4 * abs(math.log(s[0] / s[1] / aspect)) + abs(math.log(s[0] * s[1] / area)))
