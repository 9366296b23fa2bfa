import tomllib
from pathlib import Path

ROOT = Path(__file__).parent.parent


def test_a_wheel_holds_every_package():
    layout = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]
    found = {
        ".".join([package, *file.parent.relative_to(ROOT / folder).parts])
        for package, folder in layout["package-dir"].items()
        for file in (ROOT / folder).rglob("*.py")
    }
    assert set(layout["packages"]) == found
