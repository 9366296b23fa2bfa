"""Flags, then variables, then `.env`, as people save it."""

import pytest

from phyrpr.agent.settings import load_settings
from phyrpr.tools.errors import InputError

ENV = '# mine\nGEMINI_API_KEY = "abc123" \nexport PHYRPR_BUDGET=1.5\nPHYRPR_MAX_STEPS=7\nOTHER_TOOL=é\n'


@pytest.mark.parametrize(("encoding", "newline"), [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n")])
def test_flags_win_over_variables_and_those_over_the_file(tmp_path, monkeypatch, encoding, newline):
    (tmp_path / ".env").write_text(ENV, encoding=encoding, newline=newline)
    monkeypatch.setenv("PHYRPR_MAX_STEPS", "9")
    settings = load_settings()
    assert (settings.api_key.get_secret_value(), settings.budget, settings.max_steps) == ("abc123", 1.5, 9)
    assert load_settings(budget=2).budget == 2 and "abc123" not in repr(settings)


@pytest.mark.parametrize(
    ("content", "named"),
    [
        (b"A=1\nB=2\n" + "C=3".encode("utf-16"), "UTF-8"),
        (b"PHYRPR_BUDGET=lots", "budget"),
        (rb'PHYRPR_VIDEO_MODEL="C:\video"', "single quotes"),
    ],
)
def test_a_file_that_cannot_be_read_is_named(tmp_path, content, named):
    (tmp_path / ".env").write_bytes(content)
    with pytest.raises(InputError, match=named):
        load_settings()


def test_keywords_are_read_in_any_case(tmp_path):
    (tmp_path / ".env").write_text("GEMINI_API_KEY=abc\nPHYRPR_MODEL=Autopilot\nPHYRPR_REFINE=None\n")
    settings = load_settings()
    assert (settings.director, settings.refine) == ("autopilot", "none")
    assert load_settings(model="openai:Qwen3-VL").director == "openai:Qwen3-VL"
