"""The `jaxctx regions` commands."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Option

import jaxctx
from jaxctx.cli import options
from jaxctx.cli.console import progress_bars, remark, show
from jaxctx.cli.options import of_kind
from jaxctx.output import refuse_overwrite

if TYPE_CHECKING:
    from jaxctx.regions.labeller import Labeller
    from jaxctx.regions.labels import Labelling

app = typer.Typer(help="Label the regions of images.", no_args_is_help=True)

_MASKS = "The true classes: a folder of PNG masks or LabelMe files, or a COCO file."
_SEGMENTS = "Your own segments: a folder of integer PNGs, SAM or LabelMe files, or a COCO file."
_TABLE = "a table with the columns image_id and segment, and one for each"

Masks = Annotated[Path, Option(help=_MASKS)]
Classes = Annotated[
    Path | None, Option(help="One class a line, with its colour if the masks are in colour.")
]
Segments = Annotated[Path | None, Option(help=_SEGMENTS)]
Scores = Annotated[Path | None, Option(help=f"Your classifier's scores: {_TABLE} class.")]
Features = Annotated[Path | None, Option(help=f"Your own features: {_TABLE} feature.")]
Output = Annotated[Path, Option("-o", "--output", help="Where to write.")]


@app.command()
def fit(
    masks: Masks,
    output: Output,
    images: options.Images = None,
    classes: Classes = None,
    segments: Annotated[
        str | None, Option(help=f"{_SEGMENTS} Or `auto`. By default, the masks' own regions.")
    ] = None,
    region_scores: Scores = None,
    region_features: Features = None,
    spec: options.Spec = "regions",
    seed: options.Seed = 0,
    only: options.Only = None,
    groups: options.Groups = None,
) -> None:
    """Learn to label regions from their appearance and their context."""
    import jax

    from jaxctx.regions.sources import select
    from jaxctx.regions.spec import RegionsSpec

    refuse_overwrite(
        output, masks, images, classes, segments, region_scores, region_features, spec, only, groups
    )
    declared = of_kind(jaxctx.load_spec(spec), RegionsSpec, spec, "regions")
    own, ids = None if segments == "auto" else segments, _ids(only)
    data = jaxctx.read_scenes(images, own, scores=region_scores, features=region_features, only=ids)
    truth = jaxctx.read_masks(masks, classes, only=ids and data.ids)
    select(dict.fromkeys(data.ids), truth.ids, f"image in {images or segments}")
    with progress_bars() as progress:
        model = jaxctx.fit(
            declared,
            data,
            truth,
            key=jax.random.key(seed),
            progress=progress,
            groups=_groups(groups, data.ids),
            auto_segments=segments == "auto",
        )
    jaxctx.save(model, output)
    show(*model.describe())


@app.command()
def label(
    model: options.Model,
    output: Output,
    images: options.Images = None,
    segments: Segments = None,
    region_scores: Scores = None,
    region_features: Features = None,
    context: Annotated[bool, Option(help="Without it, appearance alone decides.")] = True,
    table: Annotated[
        Path | None, Option(help="Also write each segment's label and confidence to this table.")
    ] = None,
    only: options.Only = None,
) -> None:
    """Write one indexed PNG an image into a folder."""
    from jaxctx.formats.region_files import write_labellings

    for written in filter(None, [output, table]):
        refuse_overwrite(written, model, images, segments, region_scores, region_features, only)
    labeller = _load(model)
    data = jaxctx.read_scenes(
        images, segments, scores=region_scores, features=region_features, only=_ids(only)
    )
    with progress_bars() as progress:
        labelled = labeller.stream(data, progress, context)
        if table is not None:
            labelled = _tabulating(labelled, labeller.classes, table)
        write_labellings(labelled, labeller.palette, output)
    remark(f"Labelled {len(data.ids):,} images into {output}.")


@app.command()
def evaluate(
    masks: Masks,
    predictions: Annotated[Path, Option(help="The labels to score, in any format of masks.")],
    classes: Classes = None,
    only: options.Only = None,
    groups: options.Groups = None,
    as_json: options.Json = False,
) -> None:
    """Score labels by region, pixel and class accuracy, and by mean IoU."""
    truth = jaxctx.read_masks(masks, classes, only=_ids(only))
    found = jaxctx.read_masks(predictions, classes or truth.classes, only=truth.ids)
    scores = jaxctx.evaluate(found, truth, groups=_groups(groups, truth.ids))
    if as_json:
        print(json.dumps(scores.to_data(), indent=2))
    else:
        show(*scores.tables())


@app.command()
def explain(
    model: options.Model,
    output: Output,
    images: options.Images = None,
    segments: Segments = None,
    masks: Annotated[Path | None, Option(help=_MASKS)] = None,
    classes: Classes = None,
    region_scores: Scores = None,
    region_features: Features = None,
    only: options.Only = None,
) -> None:
    """Write a page that shows which labels context changed, and why."""
    refuse_overwrite(
        output, model, images, segments, masks, classes, region_scores, region_features, only
    )
    labeller = _load(model)
    data = jaxctx.read_scenes(
        images, segments, scores=region_scores, features=region_features, only=_ids(only)
    )
    truth = masks and jaxctx.read_masks(masks, classes or labeller.classes, only=data.ids)
    with progress_bars() as progress:
        explanation = jaxctx.explain(labeller, data, truth=truth, progress=progress)
    jaxctx.write_region_page(explanation, output)
    remark(f"Wrote {output}.")


@app.command("segments")
def given_regions(
    masks: Masks, output: Output, classes: Classes = None, only: options.Only = None
) -> None:
    """Write the masks' regions without their classes, as segments for `label`."""
    from jaxctx.formats.region_files import write_segments

    refuse_overwrite(output, masks, classes, only)
    write_segments(jaxctx.read_masks(masks, classes, only=_ids(only)).given_regions(), output)


def _load(path: Path) -> "Labeller":
    from jaxctx.regions.labeller import Labeller

    return of_kind(jaxctx.load(path), Labeller, path, "regions")


def _ids(only: Path | None) -> list[str] | None:
    from jaxctx.formats.id_lists import read_ids

    return None if only is None else read_ids(only)


def _groups(groups: str | None, ids: list[str]) -> dict[str, Any] | None:
    from jaxctx.formats.id_lists import read_groups

    return None if groups is None else read_groups(groups, ids)


def _tabulating(
    images: Iterator["Labelling"], classes: tuple[str, ...], path: Path
) -> Iterator["Labelling"]:
    """Pass the images on, and write their table once the last has passed."""
    from jaxctx.formats.region_tables import write_labels_table

    rows = []
    for image in images:
        columns = zip(
            image.segments.numbers.tolist(), image.labels, image.confidence.tolist(), strict=True
        )
        rows += [
            (image.id, number, classes[label], round(sure, 4)) for number, label, sure in columns
        ]
        yield image
    write_labels_table(rows, path)
