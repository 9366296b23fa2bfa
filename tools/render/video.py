"""Video files: H.264, yuv420p, tagged BT.709."""

import math
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from io import BytesIO
from pathlib import Path

import av
import cv2
import numpy as np
from av.video.reformatter import ColorRange, VideoReformatter

from ..errors import InputError
from ..vision.images import Size

BT709, SRGB_CURVE = 1, 13
LUMA = np.array([0.2126, 0.7152, 0.0722])
BLUE, RED = ((primary - LUMA) / (2 - 2 * primary @ LUMA) for primary in np.eye(3)[[2, 0]])
RGB_TO_YUV = np.column_stack([np.array([219 * LUMA, 224 * BLUE, 224 * RED]) / 255, [16, 128, 128]])
QUICK = {"qp": "18", "preset": "ultrafast", "x264-params": "ipratio=2"}
"""For drafts and masks, in which little moves: the quality of `COMPACT` in a third of the time, at twice the size."""
COMPACT = {"crf": "18", "preset": "veryfast"}


@contextmanager
def video_writer(
    file: Path | BytesIO, size: Size, fps: int, options: dict[str, str] = QUICK
) -> Iterator[Callable[[np.ndarray], None]]:
    """Yield a function that takes RGB or grey frames and streams them to the encoder."""
    with av.open(file, "w", format="mp4") as container:
        stream = container.add_stream("libx264", rate=fps, options=dict(options))
        assert isinstance(stream, av.VideoStream)
        stream.width, stream.height, stream.pix_fmt = *size, "yuv420p"
        codec = stream.codec_context
        codec.colorspace = BT709
        codec.color_primaries = BT709
        codec.color_trc = SRGB_CURVE
        codec.color_range = ColorRange.MPEG
        codec.thread_type = "FRAME"  # With slices, the default, each write waits for its frame to be encoded.
        yield lambda image: container.mux(stream.encode(av.VideoFrame.from_numpy_buffer(_yuv420(image), "yuv420p")))
        container.mux(stream.encode())


def _yuv420(image: np.ndarray) -> np.ndarray:
    """The three planes, one below the other. OpenCV does this several times faster than FFmpeg's scaler."""
    height, width = image.shape[:2]
    planes = np.full((height * 3 // 2, width), 128, np.uint8)
    if image.ndim == 2:
        cv2.convertScaleAbs(image, planes[:height], 219 / 255, 16)
    else:
        cv2.extractChannel(cv2.transform(image, RGB_TO_YUV), 0, planes[:height])
        half = cv2.transform(cv2.resize(image, (width // 2, height // 2), interpolation=cv2.INTER_AREA), RGB_TO_YUV)
        planes[height:].reshape(2, height // 2, width // 2)[:] = cv2.split(half)[1:]
    return planes


def encode_video(frames: Iterable[np.ndarray], size: Size, fps: int) -> bytes:
    with video_writer(file := BytesIO(), size, fps, COMPACT) as write:
        for frame in frames:
            write(frame)
    return file.getvalue()


def encode_lossless(frames: np.ndarray, fps: int) -> bytes:
    """RGB frames that decode to the same bytes. It is several times faster than FFV1, and smaller for a draft."""
    file = BytesIO()
    with av.open(file, "w", format="mp4") as container:
        stream = container.add_stream("libx264rgb", rate=fps, options={"qp": "0", "preset": "ultrafast"})
        assert isinstance(stream, av.VideoStream)
        stream.height, stream.width = frames.shape[1:3]
        stream.pix_fmt = "rgb24"
        for frame in frames:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(frame, format="rgb24")))
        container.mux(stream.encode())
    return file.getvalue()


def with_sound(video: bytes, source: Path | BytesIO, seconds: float) -> bytes:
    """`video` with the first `seconds` of the sound of `source`, if that has any. Nothing is encoded again."""
    file = BytesIO()
    with av.open(BytesIO(video), "r") as seen, av.open(source, "r") as heard, av.open(file, "w", "mp4") as both:
        streams = [(seen, seen.streams.video[0]), *((heard, sound) for sound in heard.streams.audio[:1])]
        copies = [both.add_stream_from_template(stream) for _, stream in streams]
        for (container, stream), copy in zip(streams, copies, strict=True):
            for packet in container.demux(stream):
                if packet.pts is not None and (container is seen or packet.pts * packet.time_base < seconds):
                    packet.stream = copy
                    both.mux(packet)
    return file.getvalue()


def with_samples(video: bytes, samples: np.ndarray, rate: int) -> bytes:
    """`video` with a stereo sound track, of samples shaped (samples, 2) from -1 to 1."""
    sound = av.AudioFrame.from_ndarray(np.ascontiguousarray(samples.T.clip(-1, 1), np.float32), "fltp", "stereo")
    sound.sample_rate = rate
    sound.pts = 0
    with av.open(file := BytesIO(), "w", "mp4") as container:
        track = container.add_stream("aac", rate, layout="stereo")
        container.mux([*track.encode(sound), *track.encode()])
    return with_sound(video, BytesIO(file.getvalue()), math.inf)


def read_video(path: Path, area: float = math.inf, max_fps: float = math.inf) -> Iterator[tuple[float, np.ndarray]]:
    """Each frame's time from the first, and its upright RGB image, shrunk to at most `area` pixels."""
    due = 0.0
    for t, image in decode_video(path, area):
        if t >= due:
            due = t + 0.99 / max_fps
            yield t, image()


def decode_video(path: Path, area: float = math.inf) -> Iterator[tuple[float, Callable[[], np.ndarray]]]:
    """As `read_video`, but an image is converted only if it is called for, since that takes longer than decoding."""
    converter = VideoReformatter()

    def image_of(frame: av.VideoFrame) -> np.ndarray:
        scale = min(1.0, math.sqrt(area / (frame.width * frame.height)))
        width, height = max(1, round(frame.width * scale)), max(1, round(frame.height * scale))
        image = converter.reformat(frame, width, height, "rgb24", interpolation="AREA").to_ndarray()
        return np.ascontiguousarray(np.rot90(image, round(frame.rotation / 90)))

    try:
        with av.open(path) as container:
            stream = container.streams.video[0]
            interval = 1 / float(stream.guessed_rate or 25)
            # An AVI file's times are those of decoding, and a bare stream has none.
            counted = container.format.name == "avi"
            start = None
            for index, frame in enumerate(container.decode(stream)):
                t = index * interval if counted or frame.time is None else frame.time
                start = t if start is None else start
                yield t - start, partial(image_of, frame)
    except (av.FFmpegError, IndexError) as error:
        raise InputError(
            f"{path} cannot be read as a video: {getattr(error, 'strerror', 'it has no picture')}."
        ) from None
