"""`make test-live`, on the real ComfyUI at PHYRPR_COMFYUI_URL. Its first server runs three jobs of 9 tiny frames."""

import os
from dataclasses import replace

import numpy as np
import pytest

from phyrpr.agent.settings import load_settings
from phyrpr.tools.errors import PhyrprError, SetupError
from phyrpr.tools.refiners.comfy_client import new_job_id
from phyrpr.tools.refiners.comfy_workflow import OUTPUT, STEP, build_workflow, input_files, sigmas_of
from phyrpr.tools.refiners.comfyui import survey
from phyrpr.tools.vision.images import open_photo
from phyrpr_refine import PRESETS, Method

OUTSIDE, FOLDER = dict(os.environ), os.getcwd()  # noqa: PTH109
pytestmark = pytest.mark.skipif(not OUTSIDE.get("PHYRPR_TEST_LIVE"), reason="Only `make test-live` may spend money.")
VIDEO = np.random.default_rng(0).integers(0, 256, (9, 48, 64, 3), np.uint8)
OBJECTS = np.zeros(VIDEO.shape[:3], np.uint8)
for n in range(len(VIDEO)):
    OBJECTS[n, 10:19, 5 * n : 5 * n + 9] = 1


@pytest.fixture
def server(monkeypatch):
    os.environ.update(OUTSIDE)
    monkeypatch.chdir(FOLDER)
    if not (access := load_settings(refine="comfyui").services().comfy):
        pytest.skip("PHYRPR_COMFYUI_URL is not set.")
    return survey(access, access.urls[0])


def workflow_on(server, sampling, method, seed=0):
    files = input_files(VIDEO, OBJECTS, VIDEO[0], method)
    names = {name: server.client.upload(name, content) for name, content in files.items()}
    return build_workflow(server.models, names, VIDEO.shape, "a ball", seed, sampling, method)


def outputs_of(client, workflow):
    job = new_job_id()
    with client.events(job, STEP) as next_step:
        return client.wait(client.submit(workflow, job), next_step, lambda state, step: None)


@pytest.mark.parametrize(
    ("sampling", "method"),
    [
        (PRESETS["fast"].sampling, Method(min_sigma=0.8, agreement=None)),
        (replace(PRESETS["medium"].sampling, steps=7), Method(0.5, None, background=0.5, widen=1)),
    ],
)
def test_each_held_step_equals_the_librarys(server, sampling, method):
    import torch
    from diffusers import AutoencoderKLWan, FlowMatchEulerDiscreteScheduler
    from safetensors.torch import load

    from phyrpr_refine.injection import InjectingScheduler, held_cells, pooled_objects

    workflow = workflow_on(server, sampling, method)
    sigmas = [*sigmas_of(sampling), 0.0]
    held = [step for step in range(sampling.steps) if sigmas[step] >= method.min_sigma]
    links = {"draft": ["draft", 0]}
    for step in held:
        links |= {f"estimate{step}": [f"{STEP}{step}", 1], f"euler{step}": [f"{STEP}{step}", 0]}
        links[f"after{step}"] = [f"injected_{step}", 0]
    for name, link in links.items():
        inputs = {"samples": link, "filename_prefix": "phyrpr/latent"}
        workflow[f"save_{name}"] = {"class_type": "SaveLatent", "inputs": inputs}
    # The upload comes straight back, to show that neither way loses anything.
    inputs = {"images": workflow["draft"]["inputs"]["pixels"], "filename_prefix": "phyrpr/echo"}
    workflow["echo"] = {"class_type": "SaveImage", "inputs": inputs}
    outputs = outputs_of(server.client, workflow)
    assert len(outputs[OUTPUT]["images"]) == len(VIDEO)
    assert np.array_equal([open_photo(server.client.download(file)) for file in outputs["echo"]["images"]], VIDEO)

    vae = AutoencoderKLWan(base_dim=2, dim_mult=[1] * 4, num_res_blocks=1).config
    mean, std = (torch.tensor(values).view(1, -1, 1, 1, 1) for values in (vae.latents_mean, vae.latents_std))
    saved = {name: load(server.client.download(outputs[f"save_{name}"]["latents"][0])) for name in links}
    latents = {name: (tensors["latent_tensor"].float() - mean) / std for name, tensors in saved.items()}
    weights, _ = held_cells(pooled_objects(OBJECTS, 4, (6, 8)), method)
    euler = FlowMatchEulerDiscreteScheduler()
    euler.set_timesteps(sigmas=sigmas[:-1])
    scheduler = InjectingScheduler(euler, latents["draft"], weights, method.min_sigma, None)
    # ComfyUI hands on each latent over `1 - sigma`. Its noise is what the first Euler step began from.
    sample = (latents["euler0"] - latents["estimate0"]) * (1 - sigmas[1]) / sigmas[1]
    for step in held:
        velocity = (sample - latents[f"estimate{step}"]) / sigmas[step]
        sample = scheduler.step(velocity, euler.timesteps[step], sample).prev_sample
        error = (sample - latents[f"after{step}"] * (1 - sigmas[step + 1])).abs().max()
        edit = (sample - latents[f"euler{step}"] * (1 - sigmas[step + 1])).abs().max()
        print(f"\nstep {step}: off by {error:.1e}, in an edit of {edit:.2f}", end="")
        assert error < 1e-3 < edit


def test_it_refuses_and_cancels_as_the_stand_in_does(server):
    client = server.client
    workflow = workflow_on(server, PRESETS["medium"].sampling, Method(), seed=1)
    missing = {"class_type": "VAELoader", "inputs": {"vae_name": "none.safetensors"}}
    vae = workflow["decode"]["inputs"]["vae"][0]
    with pytest.raises(SetupError, match="VAELoader: Value not in list"):
        client.submit(workflow | {vae: missing}, new_job_id())
    with pytest.raises(SetupError, match="NoSuchNode"):
        client.submit(workflow | {vae: {"class_type": "NoSuchNode", "inputs": {}}}, new_job_id())
    assert client.status(new_job_id()).state == "lost"
    job = new_job_id()
    with client.events(job, STEP) as next_step, pytest.raises(PhyrprError, match="stopped by"):
        job = client.submit(workflow, job)
        client.wait(job, next_step, lambda state, step: step is None or client.cancel(job))
