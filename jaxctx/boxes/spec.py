"""The declaration of a box rescorer."""

import contextlib
from collections.abc import Sequence
from typing import Annotated

import msgspec
from jaxtyping import PRNGKeyArray

from jaxctx.boxes import class_features, scene_features  # noqa: F401  (files name their parts)
from jaxctx.boxes.combining import AbstractCombiner, Shrinkage
from jaxctx.boxes.detections import Detections
from jaxctx.boxes.fusion import FusionSpec
from jaxctx.boxes.neighbours import AbstractNeighbours, Relevant
from jaxctx.boxes.provenance import labelled_part
from jaxctx.boxes.rescorer import Rescorer
from jaxctx.boxes.truth import Truth
from jaxctx.boxes.voters import Context, VoterSpec
from jaxctx.contracts import AbstractSpec
from jaxctx.devices import across_machines
from jaxctx.errors import InputError
from jaxctx.groups import Groups
from jaxctx.parts import Count
from jaxctx.progress import Progress


class BoxesSpec(AbstractSpec, tag="boxes"):
    """Images are dealt into `folds`. Each of `members` models holds one back; they are averaged."""

    voters: tuple[VoterSpec, ...]
    neighbours: AbstractNeighbours = Relevant()
    combiner: AbstractCombiner = Shrinkage()
    fusion: FusionSpec = FusionSpec()
    folds: Annotated[int, msgspec.Meta(ge=2, le=20)] = 4
    members: Count = 4
    target_softness: Annotated[float, msgspec.Meta(ge=0, le=0.2)] = 0.05  # in IoU
    keep_scores: tuple[str, ...] = ()  # classes that serve as context and keep their own scores

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.members > self.folds:
            raise InputError(f"`members` is {self.members}, and cannot exceed `folds`.")
        if not self.voters or not all(voter.contexts for voter in self.voters):
            raise InputError("A spec needs at least one of `voters`, each with `contexts`.")
        for context in self.contexts():
            if not context.features:
                raise InputError(f"The context {context.name!r} has no `features`.")
            if context.items > self.neighbours.count:
                raise InputError(
                    f"The context {context.name!r} has {context.items} `items`, but "
                    f"`neighbours.count` is {self.neighbours.count}. Raise that too."
                )

    def contexts(self) -> list[Context]:
        return [context for voter in self.voters for context in voter.contexts]

    def needs(self) -> frozenset[str]:
        """Which of `Detections.image_features` and `.image_sizes` must be given."""
        return frozenset().union(*(f.needs() for c in self.contexts() for f in c.features))

    def fit(
        self,
        data: Detections | Sequence[Detections],
        truth: Truth,
        *,
        key: PRNGKeyArray,
        progress: Progress,
        metric: str | None = None,
        groups: Groups | None = None,
        threshold: float | None = None,
        distributed: bool = False,
    ) -> Rescorer:
        """Several `Detections` are fused. `threshold` is an old cut-off to find new ones for.

        With `distributed`, each process of JAX's distributed runtime passes its own images.
        """
        from jaxctx.boxes.fitting import fit_rescorer  # rescoring has no use for these
        from jaxctx.boxes.shares import pool_shares

        sources, truth = labelled_part(data, truth)
        if distributed:
            sources, truth, groups = pool_shares(sources, truth, groups)
        with across_machines() if distributed else contextlib.nullcontext():
            return fit_rescorer(self, sources, truth, key, progress, metric, groups, threshold)
