import csv
import json
import os
import secrets
import shutil
import socket
import subprocess
import sys
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import Mock

import pytest

from phyrpr.agent.batch.cluster import joined, pack, unpack
from phyrpr.agent.record.trace import ToolCalled, read_trace
from phyrpr.tools.errors import InputError

# A namespace of process ids too, so that nothing of Ray's outlives the test.
SEALED = ["unshare", "--map-root-user", "--net", "--pid", "--fork", "--kill-child", "--mount-proc"]
ONLY_LOOPBACK = "import socket; assert [name for _, name in socket.if_nameindex()] == ['lo']"


def why_no_namespace():
    if not (shutil.which("unshare") and shutil.which("ip")):
        return "unshare or ip is missing"
    probe = subprocess.run([*SEALED, sys.executable, "-c", ONLY_LOOPBACK], capture_output=True, text=True)
    return probe.stderr.strip() or "it failed" if probe.returncode else None


def test_every_row_is_done_once_although_a_node_is_killed(photo, tiny_wan, tmp_path):
    pytest.importorskip("ray")
    if reason := why_no_namespace():
        pytest.skip(f"Ray may start only in a network namespace with nothing but loopback. None was made: {reason}")
    from huggingface_hub import constants

    from phyrpr.tools.vision.segmentation import detector, sam
    from phyrpr.tools.workspace.services import Services

    sam.load(Services.segmenter)  # Nothing can be downloaded in the namespace.
    detector.load_detector(detector.DETR)
    (tmp_path / "rows.csv").write_text("image;arrows\n" + "".join(f"ball.png;40,40,150,{y}\n" for y in (50, 70, 90)))
    # Short, because Ray's socket names must be.
    with TemporaryDirectory() as home:
        Path(home, "ray_bootstrap_config.yaml").write_text("{}")
        environment = {name: value for name, value in os.environ.items() if not name.startswith(("RAY_", "CUDA_"))}
        environment |= {"HOME": home, "RAY_TMPDIR": home, "HF_HOME": constants.HF_HOME, "HF_HUB_OFFLINE": "1"}
        environment |= {"RAY_USAGE_STATS_ENABLED": "0"}
        environment |= {"RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": secrets.token_hex(32)}
        environment |= {"PHYRPR_VIDEO_MODEL": str(tiny_wan), "PHYRPR_REVIEW": "0"}
        script = Path(__file__).parents[2] / "ray_cluster.py"
        subprocess.run([*SEALED, sys.executable, script, tmp_path], env=environment, check=True, timeout=900)

    rows = list(csv.DictReader((tmp_path / "out/results.csv").read_text().splitlines()))
    assert [(row["status"], row["message"]) for row in rows] == [("refined", "Done.")] * 3
    seen = json.loads((tmp_path / "seen.json").read_text())
    assert (seen["killed"], seen["answered"]) == (1, 2 * 3)
    for row in rows:
        calls = [event for event in read_trace(tmp_path / "out" / row["run"]) if isinstance(event, ToolCalled)]
        done = Counter(event.call.name for event in calls if event.status == "done")
        assert [done[name] for name in ("write_storyboard", "segment", "render_coarse", "refine_video")] == [1] * 4


@pytest.fixture
def ray(monkeypatch):
    """In Ray's place, so that a broken guard starts nothing."""
    monkeypatch.setattr("phyrpr.agent.batch.cluster.ray", stand_in := Mock())
    return stand_in


@pytest.mark.parametrize("address", ["local", "", " ", "local://", "local://here:1", "LOCAL", "ray://", "auto"])
def test_an_address_that_could_start_a_cluster_is_refused(ray, monkeypatch, address):
    monkeypatch.setenv("RAY_ADDRESS", "local")
    with pytest.raises(InputError, match="never starts one"), joined(address):
        pass
    ray.init.assert_not_called()


def test_a_cluster_is_joined_only_if_it_answers(ray):
    with socket.socket() as server:
        server.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{server.getsockname()[1]}"
        with pytest.raises(InputError, match="cannot be joined"), joined(address):
            pass
        ray.init.assert_not_called()
        server.listen()
        with joined(f"ray://{address}"):
            assert ray.init.call_args.kwargs["address"] == f"ray://{address}"
    ray.shutdown.assert_called_once()


def test_a_parcel_updates_its_folder_and_nothing_else(tmp_path):
    unpack({"a/b.txt": b"1", "checkpoints.sqlite-wal": b"old"}, tmp_path / "run")
    unpack({"a/b.txt": b"2"}, tmp_path / "run")
    assert pack(tmp_path / "run") == {"a/b.txt": b"2"}
    with pytest.raises(InputError, match="outside"):
        unpack({"../escaped": b""}, tmp_path / "run")
