"""The `jaxctx boxes evaluate` command."""

import json as json_text
from pathlib import Path
from typing import Annotated

from typer import Option

from jaxctx.cli import options
from jaxctx.cli.console import show


def evaluate(
    truth: options.Truth,
    detections: Annotated[Path, Option(help="The detections to score.")],
    against: Annotated[
        Path | None, Option(help="Other detections: give the gain over them, with an interval.")
    ] = None,
    metric: options.Metric = None,
    threshold: Annotated[
        float | None,
        Option(help="Also count hits, misses and false alarms for boxes that score this or more."),
    ] = None,
    only: options.Only = None,
    groups: options.Groups = None,
    class_map: options.ClassMap = None,
    images: options.Images = None,
    image_info: options.ImageInfo = None,
    json: options.Json = False,
) -> None:
    """Give average precision, per class and overall."""
    from jaxctx.boxes.scoring import evaluate_aligned
    from jaxctx.cli.box_inputs import BoxInputs

    sources, known, group_of = BoxInputs(
        detections=[detections] if against is None else [detections, against],
        truth=truth,
        only=only,
        groups=groups,
        class_map=class_map,
        images=images,
        image_info=image_info,
    ).load()
    assert known is not None
    result = evaluate_aligned(sources, known, metric, group_of, threshold)
    if json:
        print(json_text.dumps(result.to_dict(), indent=2))
    else:
        show(*result.tables())
