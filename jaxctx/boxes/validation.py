"""Cross-validation of a whole fit, for users who have one labelled set and no split."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import jax
import numpy as np
from jaxtyping import PRNGKeyArray

from jaxctx.boxes.detections import Detections
from jaxctx.boxes.holdout import group_images
from jaxctx.boxes.provenance import labelled_part
from jaxctx.boxes.spec import BoxesSpec
from jaxctx.boxes.truth import Truth
from jaxctx.errors import InputError
from jaxctx.groups import Groups, deal_folds
from jaxctx.progress import Progress, silent


def cross_validate(
    spec: BoxesSpec,
    data: Detections | Sequence[Detections],
    truth: Truth,
    folds: int,
    *,
    key: PRNGKeyArray | None = None,
    groups: Groups | None = None,
    metric: str | None = None,
    progress: Progress = silent,
) -> Detections:
    """The labelled images' detections, each rescored by a model that never saw its group."""
    key = jax.random.key(0) if key is None else key
    sources, truth = labelled_part(data, truth)
    group = group_images(truth, groups)
    if not 2 <= folds <= group.max() + 1:
        raise InputError(f"With {group.max() + 1} groups of images there cannot be {folds} folds.")
    fold = deal_folds(group, folds)
    parts = []
    for k in range(folds):
        progress("Cross-validating", k, folds)
        others = [found.take_images(fold != k) for found in sources]
        options: dict[str, Any] = {"groups": groups, "metric": metric, "progress": progress}
        model = spec.fit(others, truth.take_images(fold != k), key=key, **options)
        own = [found.take(fold[found.image] == k) for found in sources]
        parts.append(model.predict(own, progress=silent))
    progress("Cross-validating", folds, folds)

    def joined(name: str) -> Any:
        return np.concatenate([getattr(part, name) for part in parts])

    if model.fusion is None:
        order = np.argsort(fold[sources[0].image], kind="stable")
        return dataclasses.replace(sources[0], score=joined("score")[np.argsort(order)])
    names = "image", "label", "boxes", "score", "sources"
    return dataclasses.replace(parts[0], **{name: joined(name) for name in names})
