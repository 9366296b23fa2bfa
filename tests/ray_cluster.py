"""A batch on a two-node Ray cluster, one node of which is killed. `test_batch_ray.py` runs this in a namespace.

Ray's head asks the cloud's metadata address about the machine, so it starts only where loopback is the whole network.
"""

import contextlib
import json
import os
import socket
import subprocess
import sys
import time
from pathlib import Path

import psutil
from gemini import KEY, Gemini, call

from phyrpr.agent.batch.running import batch

ADDRESS = "127.0.0.1:6379"
STORYBOARD = call("write_storyboard", states=[{"t": 0, "description": "A ball."}], objects=["ball"], view="top")
THE_REST = (
    call("segment", keyframe="keyframe-1", objects=[{"name": "ball", "x": 208, "y": 312}])
    + call("fit_primitive", motions=[{"object": "ball", "arrow": 1}])
    + call("render_coarse")
    + call("finish", summary="Done.")
)


def start_node(hidden, *options):
    """The node sees an empty folder in place of `hidden`, as another machine would."""
    ray = [sys.executable, "-m", "ray.scripts.scripts", "start", "--block", "--node-ip-address=127.0.0.1"]
    small = ["--num-cpus=1", "--object-store-memory=80000000", "--disable-usage-stats", "--include-log-monitor=false"]
    hiding = ["unshare", "--mount", "sh", "-c", 'mount -t tmpfs none "$0" && exec "$@"', hidden]
    return psutil.Popen([*hiding, *ray, *small, *options], cwd=Path.home(), stdout=subprocess.DEVNULL)


def wait_for(node):
    while not any("raylet" in child.name() for child in node.children(recursive=True)):
        assert node.poll() is None, "a node did not start"
        time.sleep(0.2)


def kill(node):
    with contextlib.suppress(psutil.NoSuchProcess):
        for process in [node, *node.children(recursive=True)]:
            with contextlib.suppress(psutil.NoSuchProcess):
                process.kill()


def comes_from(node, port):
    with contextlib.suppress(psutil.NoSuchProcess):
        return any(c.laddr.port == port for child in node.children(recursive=True) for c in child.net_connections())
    return False


def main(folder):
    assert [name for _, name in socket.if_nameindex()] == ["lo"]
    assert (Path.home() / "ray_bootstrap_config.yaml").read_text() == "{}"
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    gemini, nodes, seen = Gemini(), [], {"answered": 0, "killed": 0}
    os.environ.update(GEMINI_API_KEY=KEY, GOOGLE_GEMINI_BASE_URL=gemini.url)
    # At Ray's usual low priority, its workers would starve beside the other tests.
    os.environ.update(RAY_worker_niceness="0", RAY_enable_metrics_collection="0")

    def direct(handler, body):
        begun = any(step["type"] == "function_result" for step in body["input"])
        if begun and comes_from(nodes[1], handler.client_address[1]):
            seen["killed"] += 1
            return kill(nodes[1])
        seen["answered"] += 1
        return THE_REST if begun else STORYBOARD

    gemini.director += [direct] * 20
    try:
        for options in (
            ["--head", "--port=6379", "--include-dashboard=false", "--no-monitor", "--num-gpus=1"],
            ["--address", ADDRESS],
        ):
            nodes.append(start_node(folder, *options))
            wait_for(nodes[-1])
        batch(folder / "rows.csv", folder / "out", ray=ADDRESS, per_minute=120, size="192x128", seconds=0.5)
    finally:
        for node in nodes:
            kill(node)
    (folder / "seen.json").write_text(json.dumps(seen))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
