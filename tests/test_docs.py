"""The manual's commands run, or at least parse where they need a key or a GPU, and its links lead somewhere."""

import re
import shlex
import shutil
from pathlib import Path

import pytest
from scripts import phyrpr
from typer.main import get_command

from phyrpr.agent.cli import app

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.DOTALL | re.MULTILINE)


def commands(text):
    lines = text.replace("\\\n", " ").splitlines()
    return [shlex.split(line, comments=True)[1:] for line in lines if line.startswith("phyrpr ")]


def test_the_keyless_examples_run(tmp_path, capsys):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    usage, plan, motions = (ROOT / "docs" / name for name in ("usage.md", "plan.md", "motions.md"))
    examples = commands(blocks(usage, "sh")[0] + "".join(blocks(plan, "sh")))
    assert " ".join(examples[0][:-2]) in (ROOT / "Makefile").read_text()
    for words in [*examples, ["doctor"]]:
        result = phyrpr(*words)
        assert result.exit_code == 0, (words, result.output)
    for code in blocks(usage, "python") + blocks(motions, "python"):
        exec(code, {})
    assert capsys.readouterr().out.startswith("draft ")


@pytest.mark.parametrize("words", [w for page in PAGES for w in commands(page.read_text("utf-8"))], ids=" ".join)
def test_every_command_parses(words):
    command = get_command(app)
    while hasattr(command, "commands"):
        command, words = command.commands[words[0]], words[1:]
    assert command.make_context(command.name, list(words)).args == [] or command.name == "bench"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    links = re.findall(r"\]\((?!https?:)([^)#]*)(?:#([^)]*))?\)", page.read_text("utf-8"))
    for name, heading in links:
        target = page.parent / name if name else page
        assert target.exists(), name
        if heading:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            assert heading in [re.sub(r"[^\w-]", "", one.lower().replace(" ", "-")) for one in headings]
