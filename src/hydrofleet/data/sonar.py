"""Sonar images for pre-training: class folders, or Pascal VOC with one crop per box."""

import io
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
from defusedxml import ElementTree
from numpy.typing import NDArray
from PIL import Image

from hydrofleet.config.clip import BANDS, FRAMES
from hydrofleet.config.modality import IMAGES
from hydrofleet.data.image_duplicates import Thumbnails, copy_keys, make_thumbnails
from hydrofleet.data.recording import Remark, first_cause
from hydrofleet.data.splitting.groups import connected_groups
from hydrofleet.data.splitting.ledger import draw_splits
from hydrofleet.errors import StorageError, UnusableFile, UserError
from hydrofleet.media.image_file import open_image, stretch_contrast
from hydrofleet.storage.arrays import read_arrays, write_arrays
from hydrofleet.storage.locations import Location, read_file, visible_files
from hydrofleet.util.names import normalise_name

MAX_IMAGES = 50_000
_MAX_IMAGE_BYTES = 1 << 29
_MAX_XML_BYTES = 1 << 22
_UNREADABLE = (UserError, OSError, ValueError, SyntaxError)

# A class and its part of an image: (left, top, right, bottom), or None for the whole image.
Box = tuple[str, tuple[float, float, float, float] | None]


@dataclass(frozen=True)
class SonarImages:
    """Grey images at the size of a feature map, (images, 128, 216)."""

    pixels: NDArray[np.uint8]
    labels: NDArray[np.int64]
    groups: NDArray[np.int64]  # shared by the copies and crops of one image
    held_out: NDArray[np.bool_]

    def save(self, path: Path) -> None:
        write_arrays(path, vars(self))

    @classmethod
    def load(cls, path: Path) -> Self:
        return cls(**read_arrays(path))


def read_sonar(root: Location) -> tuple[SonarImages, list[Remark]]:
    """Read the images and hold out a fifth. An image's copies and crops stay together."""
    if not root.is_dir():
        raise UserError(f"{root} is not a folder. Give --sonar a folder of images.")
    skipped: list[Remark] = []
    sources = list(_labelled_images(visible_files(root), skipped))
    if (count := sum(len(boxes) for _, boxes in sources)) > MAX_IMAGES:
        raise UserError(f"{root} holds {count:,} images or boxes. The limit is {MAX_IMAGES:,}.")
    crops, names, origins = [], [], []
    thumbnails: list[Thumbnails] = []
    for path, boxes in sources:
        try:
            image = _open(path)
            image_crops = [_crop(image, box) for _, box in boxes]
        except _UNREADABLE as error:
            _skip(path, error, skipped)
            continue
        crops += image_crops
        names += [name for name, _ in boxes]
        origins += [len(thumbnails)] * len(boxes)
        thumbnails.append(make_thumbnails(image))
    classes, labels = np.unique(names, return_inverse=True)
    if len(classes) < 2:
        cause = first_cause(skipped)
        raise UserError(
            f"Pre-training needs sonar images of two classes or more, and {root} has "
            f"{len(classes)}{cause}. Give --sonar one sub-folder per class, or Pascal VOC files."
        )
    copies = copy_keys(thumbnails)
    keys = [copies[origin] for origin in origins]
    held_out = np.array(draw_splits(keys, names, {}, {"val": 0.2})) == "val"
    if not held_out.any():
        raise UserError(f"{root} has too few images to hold any out. Add more, or drop --sonar.")
    return SonarImages(np.stack(crops), labels, np.array(connected_groups(keys)), held_out), skipped


def _labelled_images(
    files: dict[tuple[str, ...], Location], skipped: list[Remark]
) -> Iterator[tuple[Location, list[Box]]]:
    images = {
        parts: path for parts, path in files.items() if path.suffix.lower() in IMAGES.suffixes
    }
    annotations = defaultdict(list)
    for parts, path in files.items():
        if path.suffix.lower() == ".xml":
            annotations[normalise_name(path.stem)].append((parts, path))
    is_voc = any(normalise_name(path.stem) in annotations for path in images.values())
    for parts, path in images.items():
        if not is_voc and len(parts) > 1:
            yield path, [(normalise_name(parts[0]), None)]
        elif namesakes := annotations.get(normalise_name(path.stem)):
            # Of several annotations with this name, take the one with the most folders in common.
            _, annotation = max(
                namesakes, key=lambda pair: len(set(pair[0][:-1]) & set(parts[:-1]))
            )
            try:
                yield path, _boxes(annotation)
            except _UNREADABLE as error:
                _skip(annotation, error, skipped)
        else:
            reason = "has no annotation" if is_voc else "is in no class folder"
            skipped.append(Remark(str(path), reason))


def _boxes(annotation: Location) -> list[Box]:
    boxes: list[Box] = []
    xml = ElementTree.fromstring(read_file(annotation, limit=_MAX_XML_BYTES))
    for item in xml.findall("object"):
        left, top, right, bottom = (
            float(item.findtext(f"bndbox/{edge}", "")) for edge in ("xmin", "ymin", "xmax", "ymax")
        )
        boxes.append((normalise_name(item.findtext("name", "")), (left, top, right, bottom)))
    if not boxes or not all(name for name, _ in boxes):
        raise ValueError("it has no named boxes")
    return boxes


def _skip(path: Location, error: BaseException, skipped: list[Remark]) -> None:
    if isinstance(error, StorageError):
        raise error
    reason = str(error) if isinstance(error, UnusableFile) else f"not readable ({error})"
    skipped.append(Remark(str(path), reason))


def _open(path: Location) -> Image.Image:
    with open_image(io.BytesIO(read_file(path, limit=_MAX_IMAGE_BYTES))) as image:
        # Convert to floats, as converting a 16-bit image straight to 8 bits would clip it.
        return image.convert("F")


def _crop(image: Image.Image, box: tuple[float, float, float, float] | None) -> NDArray[np.uint8]:
    left, top, right, bottom = np.clip(box or (0, 0, *image.size), 0, image.size * 2).tolist()
    if not (right > left and bottom > top):
        raise ValueError(f"the box {box} holds none of the image")
    crop = image.resize((FRAMES, BANDS), Image.Resampling.BILINEAR, (left, top, right, bottom))
    return stretch_contrast(np.asarray(crop))
