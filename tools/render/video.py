"""Video files: H.264, yuv420p, tagged BT.709."""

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


def read_video(path: Path) -> Iterator[tuple[float, np.ndarray]]:
    """Each frame's time from the first, and its RGB picture."""
    try:
        with av.open(path) as container:
            start = None
            for frame in container.decode(video=0):
                start = frame.time if start is None else start
                yield frame.time - start, frame.to_ndarray(format="rgb24")
    except (av.FFmpegError, IndexError) as error:
        raise InputError(
            f"{path} cannot be read as a video: {getattr(error, 'strerror', 'it has no picture')}."
        ) from None
