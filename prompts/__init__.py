"""What models are told, as Markdown templates."""

from functools import cache
from pathlib import Path
from typing import Any


def prompt(name: str, /, **values: Any) -> str:
    """Fill the template `name`. A missing value raises."""
    return _template(name).render(values).strip()


@cache
def _template(name: str) -> Any:
    from jinja2 import StrictUndefined, Template

    text = Path(__file__).with_name(f"{name}.md").read_text(encoding="utf-8")
    return Template(text, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
