"""Which values of a dataset's masks are the cervix. One file cannot tell: its 255 may be the cervix, or "ignore"."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path

from edgecervix.core.files import read_text
from edgecervix.data.readers.classes import CERVIX, Classes, lone_class, several_classes, tidy
from edgecervix.data.readers.mask_values import BLACK, JPEG_TOLERANCE, WHITE, Level
from edgecervix.data.tables import read_table

LEGENDS = ("labelmap.txt", "label_colors.txt", "_classes.csv", "class_names.txt")
_BACKGROUND = {"background", "_background_", "__background__", "unlabeled", "unlabelled"}
_VOID = {"void", "ignore", "ignored", "__ignore__"}
_VOC_VOID = "#e0e0c0"
_COLOUR = re.compile(r"(\d{1,3})[, ]+(\d{1,3})[, ]+(\d{1,3})")


def read_legend(paths: Iterable[Path]) -> dict[str, str]:
    """The name of the class for each value or colour code. A class without either has only its own name as a key."""
    legend: dict[str, str] = {}
    for path in paths:
        if path.suffix.lower() == ".csv":  # Roboflow's
            legend |= {row["pixel_value"]: row["class"] for row in read_table(path, ["pixel_value", "class"])}
            continue
        lines = [line.strip() for line in read_text(path).splitlines() if line.strip() and not line.startswith("#")]
        # `name:r,g,b::` in Pascal VOC, `r g b name` in CamVid, Cityscapes and KITTI, or the name alone.
        names = [_COLOUR.sub("", line.partition(":")[0]).strip() for line in lines]
        counted = bool(names) and tidy(names[0]) in _BACKGROUND
        for number, (name, line) in enumerate(zip(names, lines, strict=True)):
            legend[str(number) if counted else name] = name
            if (match := _COLOUR.search(line)) and max(colour := [int(part) for part in match.groups()]) < 256:
                legend["#" + bytes(colour).hex()] = name
    return legend


class MaskClasses:
    """`files` gives each mask's levels. Black is background unless the legend or the user says otherwise."""

    def __init__(
        self, files: Mapping[Path, Sequence[Level]], legend: Mapping[str, str], classes: Classes, source: Path
    ) -> None:
        self._files, self._legend, self._classes, self._source = files, legend, classes, source
        found = dict.fromkeys(level for levels in files.values() for level in levels)
        known = [*map(_level_named, (*classes.chosen, *legend)), *(level for level in found if not level.rough)]
        self._meant = {level: _exact(level, known) for level in found}
        self._drawn = {level for level in found if self._name(level) not in _BACKGROUND | _VOID}
        self._declared = {name for name in legend.values() if tidy(name) not in _BACKGROUND | _VOID}

    def cervix(self, notes: list[str]) -> Collection[Level]:
        shown = {self._shown(level) for level in self._drawn}
        unused = {name for name in self._declared if tidy(name) not in map(self._name, self._drawn)}
        self._classes.offer(self._source, shown | unused)
        if self._classes.chosen:
            return self._chosen(shown, notes)
        if self._drawn and not self._one_class():
            example = max(self._files, key=lambda path: len(self._files[path]))
            raise several_classes(f"{self._source} (see {example})", shown)
        if name := self._name_of_all():
            lone_class([name], self._declared, self._source, notes)
        elif {(1, 1, 1), WHITE} <= {level.colour for level in self._drawn}:
            notes.append(
                f"{self._source} has masks of 1 and masks of 255, and both are taken for the cervix."
                ' If 255 means "ignore", give --class 1.'
            )
        return self._drawn

    def inversion(self, surrounds: Mapping[Path, Level | None]) -> str | None:
        """What to ask, if every mask looks like a black cervix. `surrounds` gives the level around each one's edge."""
        shaped = [path for path, levels in self._files.items() if len(levels) > 1]
        if self._classes.chosen or not shaped or not all(surrounds[path] in self._drawn for path in shaped):
            return None
        around = surrounds[shaped[0]]
        return (
            f"In the masks of {self._source}, such as {shaped[0]}, black lies inside and {around} all around."
            f" Say which is the cervix: --class 0 or --class '{around}'."
        )

    def _chosen(self, shown: set[str], notes: list[str]) -> Collection[Level]:
        match = self._classes.match
        picked = {level for level, meant in self._meant.items() if match(*self._aliases(meant))}
        declared = [key for key, name in self._legend.items() if match(key, name)]
        if self._one_class() and not self._name_of_all():
            binary = {level.colour for level in self._drawn} == {WHITE}
            names = [CERVIX, *(self._declared if len(self._declared) == 1 else ()), *(["1"] if binary else [])]
            # Whatever else was named belongs to another dataset, or is refused once all are read.
            if match(*names) or (not picked and (binary or not any(map(_level_named, self._classes.chosen)))):
                picked = picked or self._drawn
        if not picked and self._drawn and not (declared and all(map(self._name, self._drawn))):
            raise self._classes.none_in(self._source, shown)
        others = [path for path, levels in self._files.items() if picked.isdisjoint(levels) and self._drawn & {*levels}]
        if others and BLACK not in {level.colour for level in picked}:
            notes.append(
                f"{len(others)} of the masks in {self._source}, such as {others[0]}, hold only other classes than those"
                " of --class, and so say that there is no cervix."
            )
        return picked

    def is_void(self, level: Level) -> bool:
        return self._name(level) in _VOID

    def _one_class(self) -> bool:
        """0/1 and 0/255 are two ways to write one class, unless a file has both."""
        colours = {self._meant[level].colour for level in self._drawn}
        apart = all(len(self._drawn.intersection(levels)) < 2 for levels in self._files.values())
        return len(colours) == 1 or (colours == {(1, 1, 1), WHITE} and apart and not self._legend)

    def _name_of_all(self) -> str:
        return min(map(self._name, self._drawn), default="")

    def _name(self, level: Level) -> str:
        """Empty where nothing names it."""
        meant = self._meant[level]
        if name := self._legend.get(meant.code or "") or self._legend.get(meant.number or ""):
            return tidy(name)
        if meant.colour == BLACK:
            return "background"
        named_others = any(self._legend.get(other.number or "") for other in self._meant if other.colour != BLACK)
        return "void" if meant.code == _VOC_VOID or (meant.number == "255" and named_others) else ""

    def _aliases(self, meant: Level) -> list[str]:
        name = self._legend.get(meant.code or "") or self._legend.get(meant.number or "")
        same = [key for key in self._legend if self._legend[key] == name]
        return [*filter(None, (meant.number, meant.code, name)), *same, *(["255"] if meant.colour == WHITE else [])]

    def _shown(self, level: Level) -> str:
        return f"{name} ({self._meant[level]})" if (name := self._name(level)) else str(self._meant[level])


def _level_named(text: str) -> Level | None:
    if re.fullmatch(r"#[0-9a-f]{6}", text):
        red, green, blue = bytes.fromhex(text[1:])
        return Level((red, green, blue))
    return Level((int(text), int(text), int(text))) if re.fullmatch(r"[0-9]{1,5}", text) else None


def _exact(level: Level, known: list[Level | None]) -> Level:
    """The level that a compressed one was meant to be. A new one is added to `known`."""
    if not level.rough:
        return level
    for other in known:
        if other and max(abs(a - b) for a, b in zip(level.colour, other.colour, strict=True)) <= JPEG_TOLERANCE:
            return other
    known.append(level)
    return level
