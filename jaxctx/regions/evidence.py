"""From observations to graphs: each segment's beliefs, and its relations to the others."""

import dataclasses
from collections.abc import Sequence
from typing import TYPE_CHECKING

import equinox as eqx
import numpy as np
from jaxtyping import Float, Int

from jaxctx.energy.graph import Graph
from jaxctx.regions.calibration import Calibration, Scores
from jaxctx.regions.geometry import Geometry
from jaxctx.regions.kernels import AbstractKernelClassifier, KernelMachine
from jaxctx.regions.relations import Layout
from jaxctx.regions.scaling import Scaling
from jaxctx.threads import in_threads

if TYPE_CHECKING:
    from jaxctx.regions.spec import RegionsSpec

Looks = Float[np.ndarray, "segment look"]


class Opinion(eqx.Module):
    """Beliefs from features, or from the user's scores where there is no `machine`."""

    machine: KernelMachine | None
    calibration: Calibration | None

    @classmethod
    def fit(
        cls,
        classifier: AbstractKernelClassifier,
        features: Looks,
        targets: Scores,
        fold: Int[np.ndarray, "segment"],
        random: np.random.Generator,
    ) -> tuple["Opinion", Scores]:
        machine, scores = classifier.fit(features, targets, fold, random)
        if (beliefs := classifier.memberships(scores)) is not None:
            return cls(machine, None), beliefs
        calibration = Calibration.fit(scores, targets, signed=True)
        return cls(machine, calibration), calibration(scores)

    def beliefs(self, classifier: AbstractKernelClassifier, values: Looks) -> Scores:
        scores = values if self.machine is None else self.machine(values)
        if self.calibration is not None:
            return self.calibration(scores)
        return np.asarray(classifier.memberships(scores))


@dataclasses.dataclass(frozen=True)
class Evidence:
    """One image's segments. `around` are the beliefs given the surroundings too."""

    geometry: Geometry
    looks: Looks
    beliefs: Scores
    around: Scores | None

    def of_only(self, members: Int[np.ndarray, "member"]) -> "Evidence":
        if len(members) == len(self.geometry):
            return self
        around = None if self.around is None else self.around[members]
        return Evidence(
            self.geometry.of_only(members), self.looks[members], self.beliefs[members], around
        )

    def graph(self, spec: "RegionsSpec") -> Graph:
        nodes = {"looks": self.looks}
        if self.around is not None:
            nodes["surroundings"] = np.log((self.around + 1e-6) / (self.beliefs + 1e-6))
        edges = {
            relation.name: np.stack(
                [*relation.relate(self.geometry, self.looks).values()], -1, dtype=np.float32
            )
            for relation in spec.relations
        }
        return Graph(self.beliefs, nodes, edges)


class Appearance(eqx.Module):
    """All that lies between a segment's vector and its node in the graph."""

    scaling: Scaling | None
    own: Opinion
    around: Opinion | None

    @classmethod
    def fit(
        cls,
        spec: "RegionsSpec",
        blocks: Sequence[Looks],
        one_unit: Sequence[bool] | None,
        geometries: Sequence[Geometry],
        targets: Scores,
        fold: Int[np.ndarray, "segment"],
        random: np.random.Generator,
    ) -> tuple["Appearance", list[Evidence]]:
        """Also each image's evidence as from a fit without it. No `one_unit` means scores."""
        if one_unit is None:
            signed = bool(blocks[0].min() < 0)
            calibration, beliefs = Calibration.cross_fit(blocks[0], targets, fold, signed)
            scaling, own, looks = None, Opinion(None, calibration), np.sqrt(beliefs)
        else:
            scaling = Scaling.fit(blocks, one_unit)
            looks = scaling(np.hstack(blocks))
            own, beliefs = Opinion.fit(spec.classifier, looks, targets, fold, random)
        around, second = None, None
        if spec.surroundings:
            features = _with_surroundings(spec, geometries, looks)
            around, second = Opinion.fit(spec.classifier, features, targets, fold, random)
        return cls(scaling, own, around), _by_image(geometries, looks, beliefs, second)

    def evidence(
        self, spec: "RegionsSpec", values: Looks, geometries: Sequence[Geometry], context: bool
    ) -> list[Evidence]:
        values = values if self.scaling is None else self.scaling(values)
        beliefs, second = self.own.beliefs(spec.classifier, values), None
        looks = np.sqrt(beliefs) if self.scaling is None else values
        if context and self.around is not None:
            second = self.around.beliefs(
                spec.classifier, _with_surroundings(spec, geometries, looks)
            )
        return _by_image(geometries, looks, beliefs, second)


def _with_surroundings(spec: "RegionsSpec", geometries: Sequence[Geometry], looks: Looks) -> Looks:
    """Each segment's looks, then those of each kind of neighbour. Both halves weigh the same."""

    def widen(image: tuple[Geometry, Looks]) -> Looks:
        weights = Layout(upright=spec.upright).relate(*image)
        others = [
            weights[name] @ image[1] / len(spec.surroundings) ** 0.5 for name in spec.surroundings
        ]
        return np.hstack([image[1], *others], dtype=np.float32) * np.float32(0.8)

    return np.vstack(
        list(in_threads(widen, zip(geometries, _split(looks, geometries), strict=True)))
    )


def _by_image(geometries: Sequence[Geometry], *arrays: np.ndarray | None) -> list[Evidence]:
    return list(map(Evidence, geometries, *(_split(array, geometries) for array in arrays)))


def _split(array: np.ndarray | None, geometries: Sequence[Geometry]) -> list:
    ends = np.cumsum(list(map(len, geometries)))
    return [None] * len(ends) if array is None else np.split(array, ends[:-1])
