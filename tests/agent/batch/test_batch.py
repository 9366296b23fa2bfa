import csv
import hashlib
import json
import sys
from pathlib import Path

import pytest
from gemini import fails
from ray_cluster import STORYBOARD, THE_REST
from saved_runs import unpacked
from scripts import SMALL_FLAGS, phyrpr

from phyrpr.agent.batch import jobs
from phyrpr.agent.batch.rows import Row, read_rows
from phyrpr.agent.batch.running import batch
from phyrpr.agent.batch.sheets import write_sheet
from phyrpr.agent.record.trace import Noted, Progress
from phyrpr.tools.errors import InputError
from phyrpr.tools.spec.arrows import parse_arrows

SMALL = {"size": "192x128", "seconds": 1, "per_minute": 6000}


def sheet(text, name="rows.csv"):
    Path(name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return Path(name)


def results():
    return list(csv.DictReader(Path("out/results.csv").read_text(encoding="utf-8-sig").splitlines()))


@pytest.mark.parametrize(
    "text",
    [
        'prompt,image,arrows\n"Roll, then stop",in/é.png,"1,2,3,4 bounce:5,6,7,8"\n',
        "\ufeffPrompt;IMAGE; Arrows ;;\r\n;;\r\nRoll, then stop;in\\é.png;1,2,3,4 bounce:5,6,7,8;;\r\n\r\n",
        "sep=;\nMy videos\n\narrow;image;prompt\n1, 2, 3, 4  bounce: 5, 6, 7, 8;in/é.png;Roll, then stop",
        'prompt\timage\tarrows\nRoll, then stop\tin/é.png\t"1,2,3,4\nbounce:5,6,7,8"\nprompt\timage\tarrows\n',
        'prompt, image, arrows\n"Roll, then stop", in/é.png, 1,2,3,4 bounce:5,6,7,8\n',
        "prompt;image;arrows\r\nRoll, then stop;in/é.png;1 2 3 4 bounce 5 6 7 8\r\n".encode("cp1252"),
        "prompt\timage\tarrows\r\nRoll, then stop\tin/é.png\t1,2,3,4 bounce:5,6,7,8\r\n".encode("utf-16"),
        '{"prompt": "Roll, then stop", "image": "in/é.png", "arrows": [[[1, 2], [3, 4]], "bounce:5,6,7,8"]}',
        '{"Prompt": "Roll, then stop", "image": "in/é.png", "arrows": [[1, 2, 3, 4], "bounce:5,6,7,8"], "seed": null}',
    ],
)
def test_a_sheet_reads_the_same_however_it_was_saved(text):
    assert read_rows(sheet(text)) == (
        [Row("Roll, then stop", Path("in/é.png"), (*parse_arrows("1,2,3,4"), *parse_arrows("bounce:5,6,7,8")))],
        [],
    )


def test_a_row_has_its_own_options_and_a_lone_column_keeps_its_commas():
    (first, second), unused = read_rows(sheet("prompt;view;seconds;note\na;Side;1,5;x\nb;;;"), seconds=2, seed=None)
    assert (first.options.view, first.options.seconds, second.options.seconds, unused) == ("side", 1.5, 2, ["note"])
    assert read_rows(sheet("prompt\nRoll, then stop\n"))[0] == [Row("Roll, then stop")]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("A ball falls.\n", "no header"),
        ("```csv\nprompt\n\n```\n", "no rows"),
        ("prompt,prompt\na,b\n", "two columns"),
        ('prompt,image\n"a,b.png\nc,d.png\n', "line 2 on: a quote is never closed"),
        ("prompt\nМяч падает на пол и катится к стене\n".encode("cp1251"), "UTF-8"),  # noqa: RUF001
    ],
)
def test_an_unreadable_sheet_is_refused_with_its_cause(text, cause):
    with pytest.raises(InputError, match=cause):
        read_rows(sheet(text))


def test_no_cell_becomes_a_formula():
    write_sheet(Path("s.csv"), ["a"], [["=1+1"], ["\t@x"], ["-2"], ["a;=B1"], ["a\n+1"], ["\x1b=1"]])
    assert Path("s.csv").read_text().splitlines()[1:] == ["'=1+1", "'@x", "'-2", "a;'=B1", "a +1", "'=1"]


def test_bad_rows_are_reported_and_a_mended_sheet_redoes_only_them(photo):
    good, bad = ";ball.png;40,40,150,80\n", "=A1;;\n;gone.png;1,2,3,4\n;ball.png;1,2\n;rows.csv;1,2,3,4\na;b;c;d\n"
    command = ["batch", "rows.csv", "--out", "out", "--refine", "none", *SMALL_FLAGS]
    sheet(f"prompt;image;arrows\n{bad}{good}")
    result = phyrpr(*command)
    assert (result.exit_code, result.stdout.splitlines()[0]) == (1, "1 draft, 5 failed.")
    *failed, done = results()
    causes = ["GEMINI_API_KEY", "gone.png", "X,Y,X,Y", "not an image", "Line 6: There are more cells"]
    assert all(cause in row["message"] for cause, row in zip(causes, failed, strict=True))
    assert failed[0]["prompt"] == "'=A1" and Path("out", done["video"]).exists()
    trace = Path("out", done["run"], "trace.jsonl").read_bytes()

    sheet(f"prompt;image;arrows\n{good};ball.png;40,40,100,80\n")
    assert phyrpr(*command).exit_code == 0
    assert [row["run"] == done["run"] for row in results()] == [True, False]
    assert Path("out", done["run"], "trace.jsonl").read_bytes() == trace


def test_a_batch_goes_on_after_an_outage_and_an_interruption_without_paying_twice(gemini, photo, tiny_wan, monkeypatch):
    rows = [{"image": "ball.png", "arrows": f"40,40,150,{y}"} for y in (60, 90)]
    sheet("\n".join(map(json.dumps, rows)), "rows.jsonl")
    monkeypatch.setenv("PHYRPR_REVIEW", "0")
    gemini.director += [STORYBOARD, fails(400), STORYBOARD, THE_REST, THE_REST]

    def interrupt(event):
        if isinstance(event, Progress) and len(gemini.asked("director")) == 3:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        batch("rows.jsonl", "out", on_event=interrupt, **SMALL)
    assert [row["status"] for row in results()] == ["failed", "waiting"]
    assert batch("rows.jsonl", "out", **SMALL).exit_code == 0
    monkeypatch.setenv("PHYRPR_VIDEO_MODEL", str(tiny_wan))
    batch("rows.jsonl", "out", **SMALL)
    replies, declined_eraser = 2 * 0.00375, 0.0052
    assert [(row["status"], float(row["cost"])) for row in results()] == [
        ("refined", pytest.approx(replies + declined_eraser))
    ] * 2
    finished = results()
    batch("rows.jsonl", "out", **SMALL)
    assert (results(), len(gemini.asked("director"))) == (finished, 5)


def test_requests_are_spaced_by_the_rate_limit(monkeypatch):
    monkeypatch.setattr(jobs.time, "monotonic", iter([100, 100, 101, 200]).__next__)
    limit = jobs.RateLimit(per_minute=30)
    waits = [limit.reserve() for _ in range(4)]
    monkeypatch.undo()
    assert waits == [0, 2, 3, 0]


def test_a_file_of_the_users_is_not_overwritten():
    sheet("mine", "results.csv")
    with pytest.raises(InputError, match="overwritten"):
        batch(sheet("prompt\na\n"), ".")


def test_a_list_of_prompts_a_size_as_a_list_and_a_row_of_totals():
    assert read_rows(sheet("A ball, falling.\n\nA cup.\n", "list.txt"))[0] == [Row("A ball, falling."), Row("A cup.")]
    assert read_rows(sheet('{"prompt": "a", "size": [192, 128]}', "a.jsonl"))[0][0].options.size == (192, 128)
    video, total = read_rows(sheet("prompt,seconds\nTotal eclipse,2\nTotal,2\n"))[0]
    assert not video.fault and "Line 3: 'Total' looks like a spreadsheet's sum" in total.fault


def test_a_mask_lies_beside_the_sheet_and_its_content_names_the_row(photo):
    Path("in").mkdir()
    (row,), _ = read_rows(sheet("image,arrows\n../ball.png,40 40 150 80 mask=m.png\n", "in/rows.csv"))
    prints = []
    for content in b"one", b"two":
        Path("in/m.png").write_bytes(content)
        prints.append(row.fingerprint())
    assert prints[0] != prints[1]


def test_a_rerun_keeps_the_users_column_restores_a_video_and_reads_prose_once_it_can(photo, request):
    sheet("prompt;image;arrows\nIt melts;ball.png;40,40,150,80\n")
    (first,) = batch("rows.csv", "out", refine="none", **SMALL).results
    assert "does not read prose" in first.message
    header, line = Path("out/results.csv").read_text().splitlines()
    Path("out/results.csv").write_text(f"{header},My score\n{line},-2\n")
    video = (file := Path("out", first.video)).read_bytes()
    file.unlink()
    assert batch("rows.csv", "out", refine="none", **SMALL).results == [first] and file.read_bytes() == video
    assert [row["My score"] for row in results()] == ["-2"]

    (gemini := request.getfixturevalue("gemini")).director += [STORYBOARD, THE_REST]
    told = []
    for _ in range(2):
        (second,) = batch("rows.csv", "out", refine="none", on_event=told.append, **SMALL).results
        assert second.run != first.run and len(gemini.asked("director")) == 2
    assert [event for event in told if "will cost roughly $0.2" in getattr(event, "text", "")] == told[:1]
    assert [(row["run"], row["My score"]) for row in results()] == [(second.run, ""), (first.run, "-2")]


def test_a_comma_in_a_heading_shifts_no_column():
    assert read_rows(sheet('"Owner, team",prompt\nAnn,A ball falls.\n')) == ([Row("A ball falls.")], ["Owner, team"])


def test_the_users_cells_come_back_as_they_were_with_or_without_a_heading():
    command, own = {"sheet": sheet("prompt\nTotal\n"), "out": "out"}, ',one,"l1\nl2; -3",bare\n'
    batch(**command)
    header, line = Path("out/results.csv").read_text().splitlines()
    Path("out/results.csv").write_text(f'{header},"a, b","a, b"\n{line}{own}')
    batch(**command)
    assert Path("out/results.csv").read_text() == f'{header},"a, b","a, b",\n{line}{own}'


def test_a_row_that_the_first_release_finished_is_found_again(photo, monkeypatch):
    Path("sheet.csv").write_text('image,arrows,horizon\nball.png,"40,40,150,80",\nball.png,"40,40,90,40",\u221250')
    first, second = read_rows(Path("sheet.csv"))[0]
    assert second.options.horizon == -50 and not second.fault
    Path("sheet.csv").write_text('image,arrows\nball.png,"40,40,150,80"')
    # As that release made its keys.
    key = hashlib.sha256(json.dumps(["", ["40,40,150,80"], {}, [None]]).encode() + photo.read_bytes()).hexdigest()[:10]
    before = (unpacked(1, "fitted", "out").rename(f"out/0001-{key}") / "trace.jsonl").read_bytes()
    monkeypatch.setenv("PHYRPR_IMAGE_MODEL", "gemini-3-pro-image")
    (result,) = batch("sheet.csv", "out").results
    assert result.run == f"0001-{key}" and Path("out", result.run, "trace.jsonl").read_bytes() == before
    assert first.fingerprint(None) == key


def test_without_ray_a_cluster_is_refused_with_the_way_to_install_it(monkeypatch, tmp_path):
    monkeypatch.setitem(sys.modules, "ray", None)
    (sheet := tmp_path / "rows.csv").write_text("prompt\nA ball falls.\n")
    with pytest.raises(InputError, match="pip install"):
        batch(sheet, "out", ray="127.0.0.1:9")


def test_results_name_the_photo_as_the_sheet_does_and_a_note_names_its_run(photo):
    Path("in").mkdir()
    Path("ball.png").rename("in/ball.png")
    sheet("image;arrows;size\nin/ball.png;40,40,100,80;128x128\n")
    told = []
    (result,) = batch("rows.csv", "out", refine="none", on_event=told.append, seconds=1).results
    notes = [event.text for event in told if isinstance(event, Noted)]
    assert result.image == "in/ball.png" and notes and all(note.startswith(f"{result.run}: ") for note in notes)
