"""Finding the user's files under a folder or a pattern, the same way on every system.

`Path.rglob` and `glob` are not used: one does not follow links and the other follows them round
loops, both mind letter case, and both are silent about what they cannot open.
"""

import heapq
import os
import re
import unicodedata
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path

from gpu_thyro.files.searches import recorded_search

# Hidden files include macOS's "._" twins. "@eaDir" holds a Synology server's thumbnails.
_LEFT_BY_A_SYSTEM = re.compile(
    r"\..*|~\$.*|~.*\.tmp|.*[:\uf03a]zone\.identifier|(eh)?thumbs(_vista)?\.db|desktop\.ini|icon\r"
    r"|__macosx|\$recycle\.bin|recycler|#recycle|system volume information|@eadir|lost\+found",
    re.IGNORECASE | re.DOTALL,
)
_WILDCARD = re.compile(r"[*?[]")


@dataclass(frozen=True)
class FoundFiles:
    files: list[Path]
    """Each file once, however many links lead to it, in the order of their paths."""
    unreachable: dict[Path, str]
    """Dangling links and closed folders, each with a reason such as "it is a link to ..."."""


def files_under(folder: Path) -> FoundFiles:
    """List the user's files in a folder and in all the folders under it."""
    return files_matching(folder, "**")


@recorded_search
def files_matching(folder: Path, pattern: str) -> FoundFiles:
    """List the user's files that match a glob pattern, which is absolute or starts at `folder`.

    `**` stands for any depth of folders, and either slash separates them. Letter case and the
    Unicode form of accents are ignored. A name that exists as it is typed, such as `run [2].csv`,
    means only itself. A folder that matches the end of the pattern gives no files.
    """
    typed = Path(os.path.expanduser(pattern.replace("\\", "/")))  # noqa: PTH111
    parts = [*typed.parts, "*"] if typed.name == "**" else typed.parts
    search, matches = _Search(), [folder]
    for part in parts:
        folders = [path for path in matches if search.reaches(path) and path.is_dir()]
        if part == "**":
            matches = search.folders_under(folders)
        else:
            matches = [path for parent in folders for path in search.named(parent, part)]
    files = [path for path in matches if search.reaches(path) and path.is_file()]
    return FoundFiles(_each_once(files), dict(sorted(search.unreachable.items())))


@recorded_search
def find_path(path: Path) -> Path | None:
    """Find a path that may be typed in another letter case or Unicode form than it has on disk.

    Return None if there is none, or if several would fit. A dangling link counts as found.
    """
    found = Path()
    for part in path.parts:
        alike = [found / part]
        if not os.path.lexists(alike[0]):
            try:
                alike = [entry for entry in found.iterdir() if _folded(entry.name) == _folded(part)]
            except (OSError, ValueError):
                return None
        if len(alike) != 1:
            return None
        found = alike[0]
    return found


def _folded(name: str) -> str:
    return unicodedata.normalize("NFC", unicodedata.normalize("NFD", name).casefold())


def _each_once(files: Iterable[Path]) -> list[Path]:
    """Keep one path to each file: its real one if that was found, and otherwise the first."""
    real_path_of = {path: path.resolve() for path in files}
    kept: dict[Path, Path] = {}
    for path in sorted(real_path_of, key=lambda path: (path.is_symlink(), path)):
        kept.setdefault(real_path_of[path], path)
    return sorted(kept.values())


class _Search:
    """The steps of one search, and what they could not reach."""

    def __init__(self) -> None:
        self.unreachable: dict[Path, str] = {}

    def reaches(self, path: Path) -> bool:
        try:
            path.stat()
        except OSError as error:
            self.unreachable[path] = (
                f"it is a link to {path.readlink()}, which cannot be found"
                if os.path.islink(path)  # noqa: PTH114
                else f"it cannot be opened ({error.strerror})"
            )
        return path not in self.unreachable

    def entries(self, folder: Path) -> Iterator[Path]:
        """Yield what the user keeps in a folder, but no link that leads back up from it."""
        try:
            entries = sorted(folder.iterdir())
        except OSError as error:
            self.unreachable[folder] = f"the folder cannot be opened ({error.strerror})"
            return
        for entry in entries:
            if not _LEFT_BY_A_SYSTEM.fullmatch(entry.name) and not _leads_back(entry):
                yield entry

    def named(self, folder: Path, pattern: str) -> list[Path]:
        if os.path.lexists(folder / pattern):
            return [folder / pattern]
        wanted, entries = _folded(pattern), list(self.entries(folder))
        alike = [entry for entry in entries if _folded(entry.name) == wanted]
        if alike or not _WILDCARD.search(pattern):
            return alike
        return [entry for entry in entries if fnmatchcase(_folded(entry.name), wanted)]

    def folders_under(self, tops: Iterable[Path]) -> list[Path]:
        """Return these folders and all under them, each by the path that has the fewest links."""
        waiting, found = sorted((0, top) for top in tops), dict[Path, Path]()
        while waiting:
            links, folder = heapq.heappop(waiting)
            if (real := folder.resolve()) not in found:
                found[real] = folder
                for entry in self.entries(folder):
                    # A dangling link may have led to a folder, so it is reported under any name.
                    if self.reaches(entry) and entry.is_dir():
                        heapq.heappush(waiting, (links + entry.is_symlink(), entry))
        return list(found.values())


def _leads_back(entry: Path) -> bool:
    """Say whether this is a link to a folder that holds it, and so to other cases' files too."""
    if not (os.path.islink(entry) and os.path.isdir(entry)):  # noqa: PTH112, PTH114
        return False
    target = entry.resolve()
    # The parents of a path with ".." in it are not all above it.
    parents = Path(os.path.abspath(entry)).parents  # noqa: PTH100
    return any(parent.resolve().is_relative_to(target) for parent in parents)
