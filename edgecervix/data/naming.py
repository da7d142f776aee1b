"""What the names of folders and files say: their role in a dataset, and the split that they belong to."""

import re
from functools import lru_cache
from pathlib import Path

from edgecervix.data.listing import folded

MASK_SUFFIX = re.compile(r"[_\-. ](mask|seg|segmentation|gt|gtFine_color)$", re.IGNORECASE)
IMAGE_SUFFIX = re.compile(r"_leftImg8bit$", re.IGNORECASE)
_IMAGES = r"images?|imgs?|jpegimages|image_2|imgsfine|leftimg8bit"
_LABELS = (
    r"masks?|labels?|annotations?|gt|ground_?truth|segmentations|segmentationclass(?:png)?|gtfine|semantic_rgb|label_2"
)
# Other views of the same labels, which tools write beside them.
_EXTRAS = r"segmentationobject\w*|segmentationclass(?:npy|visualization)|annotationsvisualization|instance|semantic"
_EXTRA_STEM = re.compile(r"_gtFine_(instanceIds|labelIds|labelTrainIds)$", re.IGNORECASE)
_SPLIT = (
    r"(?:(?P<train>train(?:ing)?)|(?P<val>val(?:id(?:ation)?)?)|(?P<test>test(?:ing)?))"
    r"(?:[_\- ]?(?:\d{4}|set|data|dev))?"
)
_SPLIT_FOLDER = re.compile(
    rf"(?:(?:obj|wider|(?P<before>{_IMAGES}|{_LABELS}))[_\- ])?{_SPLIT}(?:[_\- ]?(?P<after>{_IMAGES}|{_LABELS}|annot))?"
)
_CAMVID_LABELS = "annot"
_BRUSH_EXPORT = re.compile(r"task-\d+-annotation-\d+-by-")


@lru_cache(maxsize=4096)
def _meaning(folder: str) -> tuple[str, str | None]:
    """A folder's role, if it has one, and what else its name says: `train_masks` is ("labels", "train")."""
    name = folded(folder)
    rest: str | None = None
    if match := _SPLIT_FOLDER.fullmatch(name):
        name, rest = match["before"] or match["after"] or "", next(s for s in ("train", "val", "test") if match[s])
    elif name.endswith(_CAMVID_LABELS):
        name, rest = _CAMVID_LABELS, name.removesuffix(_CAMVID_LABELS) or None
    for role, pattern in (("images", _IMAGES), ("labels", f"{_LABELS}|{_CAMVID_LABELS}"), ("extras", _EXTRAS)):
        if re.fullmatch(pattern, name):
            return role, rest
    return "", rest or name


def role_of(folder: str) -> str:
    """`images`, `labels`, `extras` or nothing."""
    return _meaning(folder)[0]


def split_named(folder: str) -> str | None:
    """`train`, `val` or `test`, from a name such as `Validation`, `train2017` or `obj_test_data`."""
    return rest if (rest := _meaning(folder)[1]) in ("train", "val", "test") else None


def split_in(stem: str) -> str | None:
    """From the name of a file of many images' labels, such as `instances_val2017`."""
    splits = {split_named(word) for word in re.split(r"[_\-. ]", stem)} - {None}
    return splits.pop() if len(splits) == 1 else None


def folders_of(path: Path, root: Path) -> tuple[str, ...]:
    return path.parts[len(root.parts) : -1]


def place(folders: tuple[str, ...]) -> tuple[str, ...]:
    """Where a file lies, whether it is an image or its label."""
    return tuple(rest for folder in folders if (rest := _meaning(folder)[1]))


def is_extra(path: Path, root: Path) -> bool:
    return "extras" in map(role_of, folders_of(path, root)) or bool(_EXTRA_STEM.search(path.stem))


def is_brush_export(path: Path) -> bool:
    """Label Studio names these after its tasks' numbers, so nothing tells their images."""
    return bool(_BRUSH_EXPORT.match(path.name))


def is_mask_file(path: Path, root: Path) -> bool:
    """Whether its name or its folder makes a file a label, and so no photograph."""
    named = bool(MASK_SUFFIX.search(path.stem)) or is_brush_export(path)
    return named or "labels" in map(role_of, folders_of(path, root)) or is_extra(path, root)
