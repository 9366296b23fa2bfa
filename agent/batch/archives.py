"""A job's folder as a value, since the machines of a cluster need share no disk."""

from pathlib import Path

from ...tools.workspace.files import inside, write_whole

Archive = dict[str, bytes]
TRANSIENT = (".lock", ".part", "-shm")


def pack(folder: Path) -> Archive:
    return {name: (folder / name).read_bytes() for name in _names(folder)}


def unpack(archive: Archive, folder: Path) -> None:
    """Bring `folder` up to date with a later state of itself."""
    # SQLite would replay a log that its database has outgrown.
    for name in _names(folder):
        if name.endswith("-wal") and name not in archive:
            (folder / name).unlink()
    # The records go last, so that they never name a file that has not arrived.
    for name in sorted(archive, key=lambda name: (name.endswith("trace.jsonl"), -name.count("/"))):
        path = inside(folder, name)
        if not path.exists() or path.read_bytes() != archive[name]:
            write_whole(path, archive[name])


def _names(folder: Path) -> list[str]:
    files = [path for path in folder.rglob("*") if path.is_file() and not path.is_symlink()]
    return [path.relative_to(folder).as_posix() for path in files if not path.name.endswith(TRANSIENT)]
