"""The declaration of a region labeller."""

from typing import Annotated, Literal

import msgspec
from jaxtyping import PRNGKeyArray

# A spec file can name only classes that have been imported.
import jaxctx.energy.counted_terms
import jaxctx.regions.descriptors.classic
import jaxctx.regions.descriptors.mpeg7
import jaxctx.regions.descriptors.plain  # noqa: F401
from jaxctx.contracts import AbstractSpec
from jaxctx.energy.icm import Icm
from jaxctx.energy.learned_terms import Belief
from jaxctx.energy.learning import AbstractLearner, Gradient
from jaxctx.energy.terms import AbstractTerm
from jaxctx.errors import InputError, some_of
from jaxctx.groups import Groups
from jaxctx.parts import Count
from jaxctx.progress import Progress
from jaxctx.regions.classifiers import KernelRidge
from jaxctx.regions.descriptors.base import AbstractDescriptor
from jaxctx.regions.fitting import fit
from jaxctx.regions.kernels import AbstractKernelClassifier
from jaxctx.regions.labeller import Labeller
from jaxctx.regions.masks import Masks
from jaxctx.regions.relations import AbstractRelation
from jaxctx.regions.scenes import Scenes
from jaxctx.regions.segmenters import AbstractSegmenter, Superpixels
from jaxctx.regions.segments import LEAST_AREA

Neighbours = Literal["with", "near", "alike", "above", "below", "just above", "just below"]


class RegionsSpec(AbstractSpec, tag="regions", kw_only=True):
    """Descriptors and a classifier give each segment beliefs, and an energy adds the context.

    With `surroundings`, a second classifier also sees the mean look of those neighbours, and its
    say reaches the terms as the node feature "surroundings".
    """

    upright: bool = True
    longest_side: Annotated[int, msgspec.Meta(ge=16, le=8192)] = 640
    least_area: Count = LEAST_AREA
    folds: Annotated[int, msgspec.Meta(ge=2, le=20)] = 5
    fall_back: bool = True
    surroundings: tuple[Neighbours, ...] = ()
    segmenter: AbstractSegmenter = Superpixels()
    classifier: AbstractKernelClassifier = KernelRidge()
    learner: AbstractLearner = Gradient()
    solver: Icm = Icm()
    descriptors: tuple[AbstractDescriptor, ...] = ()
    relations: tuple[AbstractRelation, ...] = ()
    terms: tuple[AbstractTerm, ...] = (Belief(),)

    def __post_init__(self) -> None:
        super().__post_init__()
        if not any(isinstance(term, Belief) for term in self.terms):
            raise InputError(
                '`terms` needs one of kind "belief", for the segment\'s own appearance.'
            )
        names = [relation.name for relation in self.relations]
        if len(set(names)) < len(names):
            raise InputError(f"`relations` can hold each kind once, and has {some_of(names, 99)}.")
        offered = {"edges": names, "nodes": ["looks", *["surroundings"] * bool(self.surroundings)]}
        for term in self.terms:
            for field, allowed in offered.items():
                if hasattr(term, field) and getattr(term, field) not in allowed:
                    raise InputError(
                        f"The term {term.name!r} reads `{field}` that the spec does not declare. "
                        f"It has: {some_of(allowed, 99) or 'none'}."
                    )
        if not self.upright and set(self.surroundings) - {"with", "near", "alike"}:
            raise InputError("Without `upright`, `surroundings` cannot be above or below.")

    def fit(
        self,
        data: Scenes,
        truth: Masks,
        *,
        key: PRNGKeyArray,
        progress: Progress,
        groups: Groups | None = None,
        auto_segments: bool = False,
    ) -> Labeller:
        """Fit on the segments of `data`, else on automatic ones or the masks' given regions."""
        return fit(self, data, truth, key, progress, groups, auto_segments)
