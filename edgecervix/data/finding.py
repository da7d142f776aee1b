"""Finds an image by the name that a table or a labelling tool gives it."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import chain
from pathlib import Path

from edgecervix.core.errors import InputError
from edgecervix.data.listing import folded
from edgecervix.data.naming import folders_of, place, split_in

_LABEL_STUDIO_PREFIX = re.compile(r"[0-9a-f]{8}(-|__)")
_ROBOFLOW_SUFFIX = re.compile(r"\.rf\.\w+\.\w+$")
_FROM_ELSEWHERE = re.compile(r"/|\.\./|\w+:")


def renamed_by_label_studio(image: Path) -> bool:
    return bool(_LABEL_STUDIO_PREFIX.match(image.name))


class Finder:
    """A path may have been written on another machine: the image that shares the longest ending with it is meant."""

    def __init__(self, images: Iterable[Path], root: Path) -> None:
        self._root = root
        self._exact = {os.path.normpath(image): image for image in images}
        self._places = {image: set(place(folders_of(image, root))) for image in self._exact.values()}
        self._folders = set().union(*self._places.values())

    def has(self, file: Path) -> bool:
        return os.path.normpath(file) in self._exact

    def find(self, name: str, source: Path, subset: str = "") -> Path:
        """`source` is the file that names it. A name may lack its suffix."""
        first, *others = self.copies(name, source, subset)
        if others:
            raise InputError(f"{source} names '{name}', which fits {len(others) + 1} images. Give its whole name.")
        return first

    def copies(self, name: str, source: Path, subset: str = "") -> list[Path]:
        """One image, or all that Roboflow made of it."""
        path = name.replace("\\", "/")
        if exact := self._exact.get(os.path.normpath(source.parent / path)):
            return [exact]
        parts = folded(path).split("/")
        # Among equal names, and even for a lone one, the folders that the name and its source point to must agree.
        near = () if _FROM_ELSEWHERE.match(path) else tuple(parts[:-1])
        hints = (*folders_of(source, self._root), *near, subset or split_in(source.stem) or "")
        wanted = set(place(hints)) & self._folders
        endings = (self._by_ending.get("/".join(parts[start:]), []) for start in range(len(parts)))
        for matches in chain(endings, self._renamed(parts[-1])):
            if matches := [image for image in matches if wanted <= self._places[image]]:
                own = [image for image in matches if any(folded(source.stem).endswith(f) for f in self._places[image])]
                matches = own or matches
                if len(matches) == 1 or all(_ROBOFLOW_SUFFIX.search(image.name) for image in matches):
                    return matches
                raise InputError(f"{source} names '{name}', which fits {len(matches)} images. Give its folder too.")
        raise InputError(f"{source} names '{name}', which is not in {self._root}. Add the image or remove the entry.")

    @cached_property
    def _by_ending(self) -> dict[str, list[Path]]:
        endings = defaultdict(list)
        for image in self._places:
            for path in dict.fromkeys([image, image.with_suffix("")]):
                parts = [folded(part) for part in path.parts[len(self._root.parts) :]]
                for start in range(len(parts)):
                    endings["/".join(parts[start:])].append(image)
        return endings

    def _renamed(self, name: str) -> Iterator[list[Path]]:
        """Only one side may have been renamed: two dates must not both pass for Label Studio's prefix."""
        now, before = self._by_name
        yield from (now.get(earlier, []) for earlier in _earlier_names(name))
        yield before.get(_plain(name), [])

    @cached_property
    def _by_name(self) -> tuple[dict[str, list[Path]], dict[str, list[Path]]]:
        now, before = defaultdict(list), defaultdict(list)
        for image in self._places:
            now[_plain(folded(image.name))].append(image)
            for earlier in _earlier_names(folded(image.name)):
                before[earlier].append(image)
        return now, before


def _earlier_names(name: str) -> Iterator[str]:
    if _ROBOFLOW_SUFFIX.search(name):
        yield _plain(name := _ROBOFLOW_SUFFIX.sub("", name))
    while prefix := _LABEL_STUDIO_PREFIX.match(name):
        yield _plain(name := name[prefix.end() :])


def _plain(name: str) -> str:
    """Tools replace spaces and punctuation, each in its own way."""
    return re.sub(r"[\W_]+", "_", name)
