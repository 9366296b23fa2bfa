"""Video files: H.264, yuv420p, tagged BT.709."""

import math
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from io import BytesIO
from pathlib import Path

import av
import numpy as np
from av.video.reformatter import ColorRange, Colorspace, VideoReformatter

from ..errors import InputError
from ..options import Size

BT709, SRGB_CURVE = 1, 13


@contextmanager
def video_writer(file: Path | BytesIO, size: Size, fps: int) -> Iterator[Callable[[np.ndarray], None]]:
    """Yield a function that takes RGB or grey frames and streams them to the encoder."""
    with av.open(file, "w", format="mp4") as container:
        stream = container.add_stream("libx264", rate=fps, options={"crf": "18", "preset": "veryfast"})
        assert isinstance(stream, av.VideoStream)
        stream.width, stream.height, stream.pix_fmt = *size, "yuv420p"
        codec = stream.codec_context
        codec.colorspace, codec.color_primaries, codec.color_trc = BT709, BT709, SRGB_CURVE
        codec.color_range = ColorRange.MPEG
        converter = VideoReformatter()

        def write(picture: np.ndarray) -> None:
            frame = av.VideoFrame.from_ndarray(picture, format="rgb24" if picture.ndim == 3 else "gray")
            frame = converter.reformat(
                frame,
                format="yuv420p",
                dst_colorspace=Colorspace.ITU709,
                src_color_range=ColorRange.JPEG,
                dst_color_range=ColorRange.MPEG,
            )
            container.mux(stream.encode(frame))

        yield write
        container.mux(stream.encode())


def encode_video(frames: Iterable[np.ndarray], size: Size, fps: int) -> bytes:
    with video_writer(file := BytesIO(), size, fps) as write:
        for frame in frames:
            write(frame)
    return file.getvalue()


def read_video(path: Path, area: float = math.inf, max_fps: float = math.inf) -> Iterator[tuple[float, np.ndarray]]:
    """Each frame's time from the first, and its upright RGB picture, shrunk to at most `area` pixels."""
    try:
        with av.open(path) as container:
            stream, converter = container.streams.video[0], VideoReformatter()
            interval = 1 / float(stream.guessed_rate or 25)
            # An AVI file's times are those of decoding, and a bare stream has none.
            counted, start, due = container.format.name == "avi", None, 0.0
            for index, frame in enumerate(container.decode(stream)):
                t = index * interval if counted or frame.time is None else frame.time
                start = t if start is None else start
                if t - start < due:
                    continue
                due, scale = t - start + 0.99 / max_fps, min(1.0, math.sqrt(area / (frame.width * frame.height)))
                width, height = max(1, round(frame.width * scale)), max(1, round(frame.height * scale))
                picture = converter.reformat(frame, width, height, "rgb24", interpolation="AREA").to_ndarray()
                yield t - start, np.ascontiguousarray(np.rot90(picture, round(frame.rotation / 90)))
    except (av.FFmpegError, IndexError) as error:
        raise InputError(
            f"{path} cannot be read as a video: {getattr(error, 'strerror', 'it has no picture')}."
        ) from None
