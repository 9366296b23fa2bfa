"""Steering a video model: how well each method does it on a stand-in, and what it costs at the real size."""

import warnings
from dataclasses import replace
from itertools import combinations, product
from pathlib import Path
from typing import Any

import torch

from phyrpr_refine import METHODS, PRESETS, InjectingScheduler, Method, Sampling
from phyrpr_refine.wan import wan_scheduler

from ...tools.workspace.files import whole
from . import Row, Rows, Timer
from .testbed import FRAMES, TRAINING_SEED, Denoiser, Scenes, jumps, random_scenes, sample, sample_windows, score, train

TUNING_SEED, TUNING_SCENES, TEST_SEED = 1, 64, 1000
THREE_WINDOWS = 11
"""Frames."""
SAMPLINGS = Sampling(20, 1.0), Sampling(4, 1.0, euler=True)
SIGMAS = 0.95, 0.9, 0.8, 0.7, 0.6, 0.4
SETTINGS = {
    "window": [replace(METHODS["window"], min_sigma=sigma) for sigma in SIGMAS[1:]],
    "sdedit": [replace(METHODS["sdedit"], start_sigma=sigma) for sigma in SIGMAS[1:]],
    "ttm": [replace(METHODS["ttm"], start_sigma=weak, min_sigma=strong) for weak, strong in combinations(SIGMAS, 2)],
}
"""What each tuned method may choose from."""
MASKS = {
    "objects": (False, 0.0),
    "+ vacated": (True, 0.0),
    "+ background": (False, Method.background),
    "+ both": (True, Method.background),
}
STEERINGS = {
    "Ours": replace(METHODS["phyrpr"], min_sigma=0.8),
    "Fixed window": replace(METHODS["window"], min_sigma=0.8),
    "Two clocks": replace(METHODS["ttm"], start_sigma=0.95, min_sigma=0.8),
}
LATENTS = {"fast": (16, 21, 60, 104), "paper": (16, 21, 60, 104), "small": (48, 31, 44, 80)}
PUBLISHED_PASS_SECONDS = {"fast": 328 / 80, "paper": 328 / 80, "small": 525 / 100}
"""Wan's own figures: A14B at 832x480 on an H100, and the 5B model at 1280x704 on an RTX 4090."""
REPEATS = 9


def testbed(
    weights: Path = Path("runs/testbed.pt"),
    train_steps: int = 9000,
    scenes: int = 300,
    compare: bool = True,
    only_windows: bool = False,
) -> Rows:
    """Train the stand-in unless --weights exists, tune the methods on some scenes, and score all on others.

    Long clips come first, and are all that --only-windows runs. --no-compare stops after the ablation, which is next.
    """
    warnings.filterwarnings("ignore", "Mismatch dtype between input and weight")
    model = _trained(weights, train_steps)
    for sampling, sigma, frames in product(SAMPLINGS, (0.8, 0.9), (FRAMES, THREE_WINDOWS)):
        test = random_scenes(scenes, TEST_SEED, frames=frames)
        clips = sample_windows(model, test, Method(min_sigma=sigma), sampling)
        steps = " ".join(f"{jump:.1f}" for jump in jumps(clips, test))
        yield _scored(f"{frames} frames, to sigma {sigma}", sampling, clips, test, f"jump to each frame: {steps}")
    if only_windows:
        return
    test = random_scenes(scenes, TEST_SEED)
    # Every way of steering with every mask, down to one noise level, tells what is owed to the mask alone.
    for sampling, name, mask in product(SAMPLINGS, STEERINGS, MASKS):
        method = replace(STEERINGS[name], vacated=MASKS[mask][0], background=MASKS[mask][1])
        yield _scored(f"{name}, {mask}", sampling, sample(model, test, method, sampling), test, "")
    for usual, name in product(SAMPLINGS, ["plain", *SETTINGS, "phyrpr"]) if compare else ():
        method, sampling = _best_setting(model, name, usual) if name in SETTINGS else (METHODS[name], usual)
        setting = f"{'Euler' if sampling.euler else 'UniPC'} from sigma {method.start_sigma}"
        setting += f", held to {method.min_sigma}" if method.steering else ""
        yield _scored(name, sampling, sample(model, test, method, sampling), test, setting)


def _scored(case: str, sampling: Sampling, clips: torch.Tensor, scenes: Scenes, notes: str) -> Row:
    follows, each_frame, error = score(clips, scenes)
    scores = {"follows %": 100 * follows, "in each frame %": 100 * each_frame, "error": error}
    return {"steps": sampling.steps, "case": case} | scores | {"notes": notes}


def _best_setting(model: Denoiser, name: str, sampling: Sampling) -> tuple[Method, Sampling]:
    """The window, and then the sampler, with the least error among those that follow as often as any."""
    scenes = random_scenes(TUNING_SCENES, TUNING_SEED)

    def rank(choice: tuple[Method, Sampling]) -> tuple[float, float]:
        result = score(sample(model, scenes, *choice), scenes)
        return -result.follows, result.error

    method, _ = min(((method, replace(sampling, euler=True)) for method in SETTINGS[name]), key=rank)
    return min(((method, replace(sampling, euler=euler)) for euler in (True, False)), key=rank)


def _trained(weights: Path, steps: int) -> Denoiser:
    torch.manual_seed(TRAINING_SEED)
    model = Denoiser()
    if weights.exists():
        model.load_state_dict(torch.load(weights))
        return model
    for step, loss in enumerate(train(model, steps), 1):
        if step % 1000 == 0 or step == steps:
            print(f"Step {step} of {steps}: loss {loss:.3f}", flush=True)
    with whole(weights) as file:
        torch.save(model.state_dict(), file)
    return model


def injection() -> Rows:
    """What injection adds to a scheduler's step at the real latent sizes, beside a published step on a GPU."""
    device = "cuda" if torch.cuda.is_available() else "cpu"
    for name, shape in LATENTS.items():
        sampling = PRESETS[name].sampling
        reference, velocity = torch.randn(2, 1, *shape, device=device)
        mask = torch.full((1, 1, *shape[1:]), 0.25, device=device)
        mask[..., 5:15, 5:15] = mask[..., 25:29, 40:44] = 1
        # An agreement of 0 is measured at every step and never reached, which is the dearest case.
        injecting = InjectingScheduler(wan_scheduler(sampling), reference, mask, agreement=0)
        plain, injected = (
            min(_third_step(scheduler, sampling.steps, velocity) for _ in range(REPEATS))
            for scheduler in (injecting.scheduler, injecting)
        )
        added = injected - plain
        step = PUBLISHED_PASS_SECONDS[name] * sampling.passes / sampling.steps
        yield {"preset": name, "on": device, "plain ms": 1e3 * plain, "added ms": 1e3 * added, "%": 100 * added / step}


def _third_step(scheduler: Any, steps: int, velocity: torch.Tensor) -> float:
    """Its seconds. By then UniPC has a full history."""
    scheduler.set_timesteps(steps, device=velocity.device)
    x = velocity
    timer = Timer()
    for t in scheduler.timesteps[:3]:
        with timer:
            x = scheduler.step(velocity, t, x)[0]
            x.flatten()[0].item()  # waits for a GPU
    return timer.wall if velocity.is_cuda else timer.cpu
