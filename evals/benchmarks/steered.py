"""Verdicts on what real video models made of crude drafts. Each plan is made from the draft's panel alone."""

import json
import shutil
import time
import tomllib
from collections import Counter
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import typer

from ... import agent
from ...tools.render.video import encode_video, read_video
from ...tools.vision.images import encode, size_of

CLIPS: dict[str, dict[str, Any]] = tomllib.loads(Path(__file__).with_suffix(".toml").read_text())
FPS, FRAMES = 24, 81
EVERY_FRAME = np.arange(FRAMES)
SPOILED = {
    "reversed": EVERY_FRAME[::-1],
    "frozen half way": EVERY_FRAME.clip(max=FRAMES // 2),
    "half speed": EVERY_FRAME // 2,
}
THROW = "ballistic:323,443,323,287,322,462 at=0,1.25,2.6 hit=no box=311,431,335,455"
"""What the real ball of the unsteered clips does."""


def panels_of(video: Path) -> list[np.ndarray]:
    """The draft's frames, and then each result's. The panels are 3:2, with thin lines between them."""
    frames = np.array([frame for _, frame in read_video(video)])
    width, height = size_of(frames[0])
    panel = height * 3 // 2
    lefts = np.linspace(0, width - panel, width // panel).round().astype(int)
    return [frames[:, :, left : left + panel] for left in lefts]


def arrows_for(name: str, data: Path) -> list[str]:
    if "arrows" not in CLIPS[name]:
        return [json.loads((data / "steered" / "arrows.json").read_bytes())[name]]
    times = ",".join(f"{t:.4f}" for t in EVERY_FRAME[::4] / FPS)
    return [f"path:{arrow} hit=no scale=1 at={times}" for arrow in CLIPS[name]["arrows"]]


def run_for(photo: np.ndarray, arrows: list[str], seconds: float, folder: Path) -> Path:
    if not (folder / "plan.json").exists():
        (image := folder.with_suffix(".png")).write_bytes(encode(photo))
        shape: dict[str, Any] = {"size": size_of(photo), "seconds": seconds, "fps": 3}
        agent.run(image=image, arrows=arrows, model="autopilot", refine="none", out=folder, **shape)
    return folder


def with_motion_of(run: Path, other: Path, folder: Path) -> Path:
    """The run's objects, each moved from its own start as the first of the other run's is."""
    plan, borrowed = (json.loads((one / "plan.json").read_bytes()) for one in (run, other))
    motion = next(one["motion"] for one in borrowed["layers"] if one["motion"]["kind"] == "fitted")
    first = motion["states"][0]
    for layer in plan["layers"]:
        if layer["motion"]["kind"] == "fitted":
            start = layer["motion"]["states"][0]
            states = [one | {key: one[key] - first[key] + start[key] for key in "xy"} for one in motion["states"]]
            layer["motion"] = motion | {"states": states}
    plan["events"] = []
    shutil.copytree(run, folder, dirs_exist_ok=True)
    (folder / "plan.json").write_text(json.dumps(plan))
    return folder


def steered_cases(data: Path, folder: Path, names: list[str], spoil: bool) -> Iterator[tuple[str, Path, Path, bool]]:
    """Each case's group, run and video, and whether it should pass."""

    def run_of(name: str) -> Path:
        photo = next(read_video(data / "steered" / f"{name}.mp4"))[1]
        photo = photo[:, : len(photo) * 3 // 2]
        return run_for(photo, arrows_for(name, data), (FRAMES - 1) / FPS, folder / name)

    def saved(frames: np.ndarray, name: str) -> Path:
        if not (path := folder / f"{name}.mp4").exists():
            path.write_bytes(encode_video(frames, size_of(frames[0]), FPS))
        return path

    for name in names:
        run = run_of(name)
        results = panels_of(data / "steered" / f"{name}.mp4")[1:]
        for number, (frames, accepted) in enumerate(zip(results, CLIPS[name]["accepted"], strict=True), 1):
            video = saved(frames, f"{name}{number}")
            yield "as made", run, video, accepted
            if accepted and spoil:
                for kind, order in SPOILED.items():
                    yield kind, run, saved(frames[order], f"{name}{number} {kind}"), False
                other = run_of("owl" if name == "rhino" else "rhino" if name != "snooker" else "car")
                yield "another's motion", with_motion_of(run, other, folder / f"{name}-borrowed"), video, False


def unsteered_cases(data: Path, folder: Path) -> Iterator[tuple[str, Path, Path, bool]]:
    real = data / "unsteered" / "real.mp4"
    run = run_for(next(read_video(real))[1], [THROW], 2.6, folder / "throw")
    for video in sorted(real.parent.glob("*.mp4")):
        yield "unsteered", run, video, video == real


def main(data: Path | None = None, only: str = "", spoil: bool = True, keep: Path | None = None) -> None:
    """Verdicts on steered and unsteered clips, and on spoiled copies of the good ones. `keep` saves the runs."""
    if not data:
        print("The steered clips are skipped: they need --data.")
        return
    names = only.split(",") if only else [*CLIPS, "unsteered"]
    right = Counter[str]()
    tried = Counter[str]()
    with TemporaryDirectory() as scratch:
        folder = keep or Path(scratch)
        folder.mkdir(exist_ok=True)
        steered = steered_cases(data, folder, [name for name in names if name in CLIPS], spoil)
        for group, run, video, accepted in chain(
            steered, unsteered_cases(data, folder) if "unsteered" in names else ()
        ):
            started = time.process_time()
            report = agent.check(run, video)
            agrees = report.status == ("passed" if accepted else "failed")
            right[group] += agrees
            tried[group] += 1
            print(
                f"{video.stem:<28}{group:<18}{report.status:<10}{'' if agrees else 'WRONG':<6}{report.adherence:>5.2f}"
                f"{time.process_time() - started:>6.1f} s  {', '.join(one.name for one in report.findings)}",
                flush=True,
            )
    print("\nRightly judged:", "; ".join(f"{group} {right[group]} of {count}" for group, count in tried.items()))


if __name__ == "__main__":
    typer.run(main)
