"""The options that several commands share."""

from pathlib import Path
from typing import Annotated, TypeVar

from typer import Argument, Option

from jaxctx.errors import InputError

T = TypeVar("T")

Model = Annotated[Path, Argument(help="A model file.")]
Spec = Annotated[str, Option(help="A built-in spec, or a TOML file.")]
Seed = Annotated[int, Option(help="The same seed gives the same result.")]
Json = Annotated[bool, Option("--json", help="Print JSON instead of tables.")]
Only = Annotated[Path | None, Option(help="A file with one image id a line: use those alone.")]
Groups = Annotated[
    str | None,
    Option(
        help="Images that belong together, such as the frames of a video: a file of ids and "
        "groups, or a regular expression that picks the group out of an id."
    ),
]

_TRUTH = "Annotations: COCO, LVIS, VOC, YOLO, LabelMe or a table."
Truth = Annotated[Path, Option(help=_TRUTH)]
OptionalTruth = Annotated[Path | None, Option(help=_TRUTH)]
Detections = Annotated[
    list[Path],
    Option(help="A detector's output: COCO, VOC, YOLO or a table. Repeat it to fuse several."),
]
ClassMap = Annotated[
    str | None,
    Option(help="Rename the detections' classes: a file of pairs, or pairs as in 0=1,tv=monitor."),
]
Images = Annotated[Path | None, Option(help="The folder of images.")]
ImageInfo = Annotated[
    Path | None, Option(help="An annotation file or folder, read for image sizes and names only.")
]
ImageFeatures = Annotated[
    Path | None, Option(help="An .npz file with `ids` and `features`, one vector an image.")
]
Metric = Annotated[
    str | None,
    Option(help="voc07, voc, coco or lvis. By default voc or lvis for such truth, else coco."),
]
Format = Annotated[
    str | None,
    Option(help="coco, voc, yolo, csv, tsv, parquet or jsonl. By default, what was read."),
]


def of_kind(value: object, kind: type[T], name: Path | str, job: str) -> T:
    """The spec or model that an option named, if it is one for this job."""
    if not isinstance(value, kind):
        raise InputError(f"{name} is not for {job}. `jaxctx specs` and `jaxctx inspect` say more.")
    return value
