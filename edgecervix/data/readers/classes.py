"""Which of a dataset's classes make the cervix. With several to choose from, only the user can say."""

from collections.abc import Collection, Iterable, Mapping
from pathlib import Path

from edgecervix.core.errors import InputError
from edgecervix.data.listing import folded

CERVIX = "cervix"  # also names the one class of labels that have no names


def tidy(name: str) -> str:
    return folded(name).strip()


class Classes:
    """The user's `--class` options, over all of a command's datasets: each must name something in one of them."""

    def __init__(self, chosen: Iterable[str] = ()) -> None:
        self.chosen = {tidy(choice) for choice in chosen}
        self._unmatched = set(self.chosen)
        self._offered: list[str] = []

    def match(self, *names: str) -> bool:
        found = self.chosen.intersection(map(tidy, names))
        self._unmatched -= found
        return bool(found)

    def offer(self, source: Path, names: Iterable[str]) -> None:
        if listed := _listed(names):
            self._offered.append(f"{source} has {listed}")

    def check(self) -> None:
        if self._unmatched and self._offered:
            raise _no_such_class(self._unmatched, "; ".join(self._offered))

    def none_in(self, source: Path, names: Iterable[str]) -> InputError:
        return _no_such_class(self.chosen, f"{source} has {_listed(names)}")

    def among(
        self, used: Collection[str], declared: Mapping[str, str], source: Path, notes: list[str]
    ) -> Collection[str]:
        """Of the classes that shapes have. `declared` gives the number of each that the files list, used or not."""
        names = {*used, *declared}
        self.offer(source, names)
        if not self.chosen:
            return lone_class(used, declared, source, notes)
        numbers = {number: name for name, number in declared.items() if number not in names}
        picked = {name for name in names if self.match(name)} | {numbers[n] for n in numbers if self.match(n)}
        if picked or not used:
            return picked
        if len(names) == 1 and next(iter(names)).isdigit() and self.match(CERVIX):
            return used
        raise self.none_in(source, names)


def lone_class(used: Collection[str], declared: Iterable[str], source: Path, notes: list[str]) -> Collection[str]:
    """Where the user named none."""
    names = set(map(tidy, used))
    if len(names) > 1:
        raise several_classes(source, used)
    for name in names:
        if name != CERVIX and CERVIX in map(tidy, declared):
            raise InputError(f"{source} has a class '{CERVIX}', but only '{name}' is drawn. Name one with --class.")
        if name[:1].isalpha() and "cervi" not in name:
            notes.append(f"The only class in {source} is '{name}', and it is taken for the whole cervix.")
    return used


def several_classes(source: Path | str, names: Iterable[str]) -> InputError:
    return InputError(f"{source} has several classes: {_listed(names)}. Say which make the cervix with --class.")


def _no_such_class(choices: Iterable[str], offered: str) -> InputError:
    return InputError(f"No label has the class {_listed(choices)} (--class). {offered}. Name one of those.")


def _listed(names: Iterable[str], most: int = 20) -> str:
    ordered = sorted(set(names))
    return ", ".join(ordered[:most] + ["and more"] * (len(ordered) > most))
