"""The `jaxctx boxes` commands."""

import concurrent.futures
import dataclasses
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from jaxctx.cli import options
from jaxctx.cli.console import progress_bars, remark, show
from jaxctx.cli.evaluate_boxes import evaluate
from jaxctx.cli.options import of_kind
from jaxctx.errors import InputError, some_of

if TYPE_CHECKING:
    from jaxctx.boxes.detections import Detections
    from jaxctx.boxes.rescorer import Rescorer
    from jaxctx.boxes.spec import BoxesSpec
    from jaxctx.cli.box_inputs import BoxInputs

app = typer.Typer(help="Rescore a detector's boxes.", no_args_is_help=True)


@app.command()
def fit(
    truth: options.Truth,
    detections: options.Detections,
    output: Annotated[Path, typer.Option("--output", "-o", help="The model file to write.")],
    spec: options.Spec = "boxes",
    seed: options.Seed = 0,
    metric: options.Metric = None,
    folds: Annotated[
        int | None, typer.Option(min=2, help="Also report the gain, cross-validated over so many.")
    ] = None,
    out_of_fold: Annotated[
        Path | None, typer.Option(help="With --folds, write the out-of-fold detections here.")
    ] = None,
    threshold: Annotated[
        float | None, typer.Option(help="Your cut-off on the old scores, to find new ones for.")
    ] = None,
    only: options.Only = None,
    groups: options.Groups = None,
    class_map: options.ClassMap = None,
    images: options.Images = None,
    image_info: options.ImageInfo = None,
    image_features: options.ImageFeatures = None,
) -> None:
    """Learn to rescore a detector, from labelled images that it was not trained on."""
    inputs = _inputs(locals())
    if out_of_fold and (not folds or out_of_fold.resolve() == output.resolve()):
        raise InputError("--out-of-fold needs --folds, and another path than the model's.")
    for path in filter(None, (output, out_of_fold)):
        inputs.refuse_overwrite(path, spec)
    reading = _in_background(inputs.load)

    import jax

    import jaxctx
    from jaxctx.boxes.spec import BoxesSpec

    declared = of_kind(jaxctx.load_spec(spec), BoxesSpec, spec, "boxes")
    distributed = jax.process_count() > 1
    if distributed and folds:
        raise InputError("--folds runs on one machine. Leave it out, or leave out --coordinator.")
    sources, known, grouping = reading.result()
    sources = _with_scenes(declared, inputs, sources)
    shared: dict[str, Any] = {"key": jax.random.key(seed), "metric": metric, "groups": grouping}
    with progress_bars() as progress:
        model = jaxctx.fit(
            declared,
            sources,
            known,
            threshold=threshold,
            distributed=distributed,
            progress=progress,
            **shared,
        )
        tables = model.describe()
        if folds:
            unseen = jaxctx.cross_validate(
                declared, sources, known, folds, progress=progress, **shared
            )
            best = sources[model.forecast.best_source]
            result = jaxctx.evaluate(unseen, known, against=best, metric=metric, groups=grouping)
            table = result.tables()[0]
            tables += [dataclasses.replace(table, title=f"{table.title}, in {folds} folds")]
            if out_of_fold:
                inputs.write(unseen, out_of_fold)
    if jax.process_index() == 0:
        jaxctx.save(model, output)
        show(*tables)


@app.command()
def rescore(
    model: options.Model,
    detections: options.Detections,
    output: Annotated[Path, typer.Option("--output", "-o", help="The file or folder to write.")],
    format: options.Format = None,
    only: options.Only = None,
    class_map: options.ClassMap = None,
    images: options.Images = None,
    image_info: options.ImageInfo = None,
    image_features: options.ImageFeatures = None,
) -> None:
    """Give each box a new score, or fuse several detectors, and write the format that was read."""
    inputs = _inputs(locals())
    inputs.refuse_overwrite(output, model)
    loading = _in_background(_load_rescorer, model)
    counts, kept = {"boxes": 0, "seen": 0}, Counter[str]()

    with progress_bars() as progress:

        def change(sources: list["Detections"]) -> "Detections":
            rescorer = loading.result()
            sources = _with_scenes(rescorer.spec, inputs, sources)
            result = rescorer.predict(sources, progress=progress)
            counts["boxes"] += len(result)
            kept.update(rescorer.fitted_on.kept_boxes(result))
            counts["seen"] += rescorer.fitted_on.seen_images(sources[0])
            return result

        inputs.rescore(output, format, change)
    loading.result()
    remark(f"Wrote {counts['boxes']:,} boxes to {output}.")
    if kept:
        remark(
            f"{kept.total():,} are of classes that the model does not rescore ({some_of(kept)}). "
            "They serve as context, and keep their scores. If one is misspelt, use --class-map."
        )
    if counts["seen"]:
        remark(
            f"The model was fitted on these very detections for about {counts['seen']:,} of the "
            "images, so a gain measured on them is too high. `boxes fit --folds` gives a fair one."
        )


app.command()(evaluate)


@app.command()
def explain(
    model: options.Model,
    detections: options.Detections,
    output: Annotated[Path, typer.Option("--output", "-o", help="The HTML page to write.")],
    truth: options.OptionalTruth = None,
    metric: options.Metric = None,
    only: options.Only = None,
    class_map: options.ClassMap = None,
    images: options.Images = None,
    image_info: options.ImageInfo = None,
    image_features: options.ImageFeatures = None,
) -> None:
    """Write one self-contained page that shows why the scores changed."""
    inputs = _inputs(locals())
    inputs.refuse_overwrite(output, model)
    rescorer = _load_rescorer(model)
    sources, known, _ = inputs.load()
    explanation = rescorer.explain(_with_scenes(rescorer.spec, inputs, sources))

    from jaxctx.cli.box_pages import write_box_page

    write_box_page(explanation, sources, known, metric, inputs, output)
    remark(f"Wrote {output}.")


def _inputs(arguments: dict[str, Any]) -> "BoxInputs":
    from jaxctx.cli.box_inputs import BoxInputs

    names = {field.name for field in dataclasses.fields(BoxInputs)}
    return BoxInputs(**{name: value for name, value in arguments.items() if name in names})


def _in_background(task: Any, *arguments: Any) -> concurrent.futures.Future:
    """Files are read while JAX is imported, which takes about as long."""
    return concurrent.futures.ThreadPoolExecutor(1).submit(task, *arguments)


def _load_rescorer(path: Path) -> "Rescorer":
    from jaxctx.boxes.rescorer import Rescorer
    from jaxctx.verbs.model_files import load

    return of_kind(load(path), Rescorer, path, "boxes")


def _with_scenes(
    spec: "BoxesSpec", inputs: "BoxInputs", sources: list["Detections"]
) -> list["Detections"]:
    """With GIST of `--images`, if the spec wants image features and none were given."""
    if "image_features" not in spec.needs() or inputs.image_features or not inputs.images:
        return sources
    from jaxctx.cli.scenes import with_gist

    return with_gist(sources, inputs)
