"""Finding an image's path in a typed line, in the forms that terminals give a dropped or pasted file."""

import os
import re
from pathlib import Path
from urllib.parse import urlparse
from urllib.request import url2pathname

from ...tools.errors import InputError

SUFFIX = re.compile(r"""\.(?:png|jpe?g|jfif|webp|hei[cf]|avif|gif|bmp|tiff?|mpo)['"]?(?=[\s,.:;!?]|$)""", re.IGNORECASE)


def split_image(line: str) -> tuple[str, Path | None]:
    """The line without the image that it names, and that image."""
    for suffix in SUFFIX.finditer(line):
        # A path may hold spaces, so try each word as its start, the longest first.
        for word in re.finditer(r"\S+", line[: suffix.end()]):
            if path := _file(line[word.start() : suffix.end()]):
                return f"{line[: word.start()].removesuffix('& ').strip()} {line[suffix.end() :].strip()}".strip(), path
        if re.search(r"[/\\]", named := line[: suffix.end()].split()[-1]):
            raise InputError(f"There is no file at {named}. Check the path, or drop the file on this window.")
    return line.strip(), None


def _file(text: str) -> Path | None:
    bare = text[1:-1].replace("'\\''", "'") if text[0] == text[-1] in "'\"" else text
    if bare.startswith("file://"):
        bare = url2pathname(urlparse(bare).path)
    # Unlike Path's, these two take any text without raising.
    forms = map(os.path.expanduser, [bare, re.sub(r"\\(.)", r"\1", bare)])
    return next(map(Path, filter(os.path.isfile, forms)), None)
