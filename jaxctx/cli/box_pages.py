"""The page of `jaxctx boxes explain`."""

from pathlib import Path

from jaxctx.boxes.detections import Detections
from jaxctx.boxes.explanation import BoxExplanation
from jaxctx.boxes.truth import Truth
from jaxctx.cli.box_inputs import BoxInputs
from jaxctx.verbs import pages


def write_box_page(
    explanation: BoxExplanation,
    sources: list[Detections],
    truth: Truth | None,
    metric: str | None,
    inputs: BoxInputs,
    output: Path,
) -> None:
    # A page gets passed around, so it names the files and not the folders that they were in.
    names = (f"{i}: {path.resolve().name}" for i, path in enumerate(inputs.detections, 1))
    named = dict(zip(names, sources, strict=True))
    pages.write_box_page(
        explanation, output, truth=truth, metric=metric, images=inputs.images, sources=named
    )
