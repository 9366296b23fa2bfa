"""What injection adds to a sampling step, at the real latent sizes."""

import time
from pathlib import Path
from typing import Any

import typer

LATENTS = {"fast": (16, 21, 60, 104), "paper": (16, 21, 60, 104), "small": (48, 31, 44, 80)}
PUBLISHED_PASS_SECONDS = {"fast": 328 / 80, "paper": 328 / 80, "small": 525 / 100}
"""Wan's own figures: A14B at 832x480 on an H100, and the 5B model at 1280x704 on an RTX 4090."""
REPEATS = 9


def main(data: Path | None = None) -> None:
    """Time a scheduler step with and without injection."""
    import torch

    from phyrpr_refine import PRESETS, InjectingScheduler
    from phyrpr_refine.wan import wan_scheduler

    device = "cuda" if torch.cuda.is_available() else "cpu"
    print(f"On {device}, {torch.get_num_threads()} thread(s), beside a step of the model on a GPU, as published.")
    print(f"{'preset':8}{'latent':>16}{'plain ms':>10}{'added ms':>10}{'step ms':>10}{'share':>8}")
    for name, shape in LATENTS.items():
        sampling = PRESETS[name].sampling
        reference, velocity = torch.randn(2, 1, *shape, device=device)
        mask = torch.full((1, 1, *shape[1:]), 0.25, device=device)
        mask[..., 5:15, 5:15] = mask[..., 25:29, 40:44] = 1
        # An agreement of 0 is measured at every step and never reached, which is the dearest case.
        injecting = InjectingScheduler(wan_scheduler(sampling), reference, mask, agreement=0)
        plain, injected = (_step_seconds(one, sampling.steps, velocity) for one in (injecting.scheduler, injecting))
        added = injected - plain
        step = PUBLISHED_PASS_SECONDS[name] * sampling.passes / sampling.steps
        size = "x".join(map(str, shape))
        print(f"{name:8}{size:>16}{plain * 1e3:10.1f}{added * 1e3:10.1f}{step * 1e3:10.0f}{added / step:8.2%}")


def _step_seconds(scheduler: Any, steps: int, velocity: Any) -> float:
    """The best time of the third step, by when UniPC has a full history."""
    clock = time.perf_counter if velocity.is_cuda else time.process_time
    times = []
    for _ in range(REPEATS):
        scheduler.set_timesteps(steps, device=velocity.device)
        x = velocity
        seconds = 0.0
        for t in scheduler.timesteps[:3]:
            start = clock()
            x = scheduler.step(velocity, t, x)[0]
            x.flatten()[0].item()  # waits for a GPU
            seconds = clock() - start
        times.append(seconds)
    return min(times)


if __name__ == "__main__":
    typer.run(main)
