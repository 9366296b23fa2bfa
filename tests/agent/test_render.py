"""What `render` and `run` say of requests that do not come out as a user might expect."""

import json
from pathlib import Path

import pytest
from scripts import phyrpr

from phyrpr.agent import rank, render, resume, run
from phyrpr.agent.record.outcome import Interrupted
from phyrpr.agent.record.trace import Noted, Progress, stop_at
from phyrpr.tools.render.video import read_video


def test_a_draft_is_rendered_again_at_another_frame_rate(drafted):
    seconds = json.loads((drafted / "plan.json").read_text())["seconds"]
    assert phyrpr("render", drafted, "--fps", 7).exit_code == 0
    assert len(list(read_video(drafted / "video.mp4"))) == 7 * seconds + 1
    assert phyrpr("render", drafted, "--fps", 0).exit_code == 2


def test_an_edit_that_changes_no_frame_is_pointed_out(drafted):
    assert "changed no frame" not in render(drafted).summary
    plan = json.loads((drafted / "plan.json").read_text())
    plan["layers"][0]["material"]["restitution"] = 0.1
    (drafted / "plan.json").write_text(json.dumps(plan))
    assert "changed no frame" in render(drafted).summary


def test_padding_is_announced(photo, tmp_path):
    events = []
    run(image=photo, arrows=["40,40,150,94"], size="64x128", seconds=1, out=tmp_path / "run", on_event=events.append)
    assert any(isinstance(event, Noted) and "is padded" in event.text for event in events)


def test_the_files_of_a_check_are_named_for_their_videos_in_any_order(drafted, tmp_path):
    videos = [tmp_path / name for name in ("seed2/video.mp4", "seed1/video.mp4", "other.mp4")]
    for video in videos:
        video.parent.mkdir(exist_ok=True)
        video.write_bytes((drafted / "video.mp4").read_bytes())
    named = {report.video: Path(report.with_paths).name for report in rank(drafted, videos, tmp_path / "shown")}
    assert [named[video].rpartition("-")[0] for video in videos] == ["seed2-video-mp4", "seed1-video-mp4", "other"]


def test_a_long_draft_can_be_stopped_half_drawn(photo):
    with pytest.raises(Interrupted):
        run(image=photo, arrows=["40,40,150,80"], size="192x128", seconds=2, out="r", on_event=stop_within_a_step)
    assert not [*Path("r").rglob("*.mp4"), *Path("r").rglob("*.part")]
    assert resume("r").status == "draft"


def stop_within_a_step(event):
    if isinstance(event, Progress) and event.done:
        stop_at(event)
