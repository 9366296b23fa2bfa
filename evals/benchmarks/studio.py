"""How long the studio takes to answer a click and a changed arrow, over its real HTTP routes."""

import statistics
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx
import numpy as np
import typer

from ...agent.settings import AUTOPILOT, load_settings
from ...agent.studio.runs import Runs
from ...agent.studio.server import Studio
from ...tools.vision.images import encode, open_photo
from ...tools.workspace.options import Options
from ..scenes import draw, random_stage

Point = tuple[float, float]
TARGETS = {"click to mask": 0.3, "correction to mask": 0.3, "first arrow to draft": None, "changed arrow to draft": 2}


def main(data: Path | None = None, scenes: int = 4, seed: int = 500) -> None:
    """Time a click to its mask, and an arrow to its draft, with the photo already encoded."""
    times = latencies(_cases(data, scenes, seed), Options())
    print(f"{'seconds':24}{'target':>8}{'median':>8}{'worst':>8}{'median CPU':>12}{'worst CPU':>11}{'count':>7}")
    for what, pairs in times.items():
        wall, processor = zip(*pairs, strict=True)
        figures = f"{statistics.median(wall):8.2f}{max(wall):8.2f}{statistics.median(processor):12.2f}"
        print(f"{what:24}{TARGETS[what] or '':>8}{figures}{max(processor):11.2f}{len(wall):7}")


def latencies(cases: Iterable[tuple[bytes, Point]], options: Options) -> dict[str, list[tuple[float, float]]]:
    """The wall and processor seconds of each action, given photos and a point on an object in each."""
    times: dict[str, list[tuple[float, float]]] = {name: [] for name in TARGETS}
    with TemporaryDirectory() as folder:
        runs = Runs(Path(folder), load_settings(model=AUTOPILOT), options)
        studio = Studio(runs, port=0)
        (server := threading.Thread(target=studio.serve_forever, daemon=True)).start()
        with httpx.Client(base_url=studio.url, timeout=600, trust_env=False) as client:
            for photo, point in cases:
                name = client.post("/api/photos", content=photo).raise_for_status().json()["name"]
                runs.worker(name).prepare()
                for what, action in _actions(client, f"/api/runs/{name}", point):
                    wall, processor = time.perf_counter(), time.process_time()
                    action()
                    times[what].append((time.perf_counter() - wall, time.process_time() - processor))
                    if worker := runs.worker(name).thread:
                        worker.join()
        studio.should_exit = True
        server.join()
    return times


def _cases(data: Path | None, scenes: int, seed: int) -> Iterator[tuple[bytes, Point]]:
    """A photo, and a point on one of its objects."""
    for number in range(seed, seed + scenes):
        stage = random_stage(number)
        yield encode(draw(stage)[0]), (stage.things[0].x, stage.things[0].y)
    for labels in sorted(data.glob("photos/*.mask.png")) if data else []:
        rows, columns = np.nonzero((levels := open_photo(labels)[..., 0]) == levels.max())
        photo = labels.with_name(labels.name.replace(".mask", ""))
        yield photo.read_bytes(), (float(columns.mean()) / levels.shape[1], float(rows.mean()) / levels.shape[0])


def _actions(client: httpx.Client, run: str, point: Point) -> Iterator[tuple[str, Callable[[], object]]]:
    """Each makes the requests that the page makes, up to the one that lets it show the result."""

    def edit(action: str, **values: object) -> dict:
        client.post(f"{run}/{action}", json=values).raise_for_status()
        return client.get(run).json()

    def drag(share: float) -> None:
        head = (point[0] + (share if point[0] < 0.5 else -share), point[1])
        before = client.get(run).json()["video"]
        edit("arrows", arrows=[{"points": [point, head]}])
        with client.stream("GET", f"{run}/status") as statuses:
            for line in filter(None, statuses.iter_lines()):
                if (video := client.get(run).json()["video"]) not in (None, before):
                    client.get(video["url"]).raise_for_status()
                    return
                if '"busy": false' in line:
                    raise RuntimeError(f"No draft was made: {client.get(run).json()['turns'][-1]['summary']}")

    yield "click to mask", lambda: edit("select", point=point)
    yield "correction to mask", lambda: edit("correct", name="object1", point=point, kind="include")
    yield "first arrow to draft", lambda: drag(0.3)
    for share in (0.35, 0.25, 0.4):
        yield "changed arrow to draft", lambda share=share: drag(share)


if __name__ == "__main__":
    typer.run(main)
