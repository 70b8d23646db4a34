"""SetBoost for plain weighted sets: any number of classes, and of kinds of item."""

import functools
from collections.abc import Iterator, Sequence
from typing import Annotated, Any

import equinox as eqx
import jax
import jax.numpy as jnp
import msgspec
import numpy as np
from jaxtyping import Array, Float, Int, PRNGKeyArray
from numpy.typing import ArrayLike

from jaxctx.contracts import AbstractModel, AbstractSpec
from jaxctx.devices import each
from jaxctx.errors import InputError, some_of
from jaxctx.groups import deal_folds
from jaxctx.padding import bucket, pad
from jaxctx.progress import Progress
from jaxctx.setboost.boosting import Boosting
from jaxctx.setboost.ensemble import Ensemble, combine
from jaxctx.setboost.items import Examples, Items
from jaxctx.setboost.learners import AbstractLearner
from jaxctx.setboost.results import SetExplanation, SetPredictions
from jaxctx.setboost.sets import Sets
from jaxctx.setboost.training import Member, train
from jaxctx.setboost.trees import Trees
from jaxctx.tables import Table

MOST_CLASSES = 2000
_ITEMS_AT_ONCE = 1 << 16


class SetsSpec(AbstractSpec, tag="sets"):
    """With `folds` above 1, the mean of that many models, each of which holds one fold back."""

    learner: AbstractLearner = Trees()
    summarise: bool = True  # add each set's extremes, means and weight, as one more item
    boosting: Boosting = Boosting()
    folds: Annotated[int, msgspec.Meta(ge=1, le=20)] = 1

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.folds == 1 and self.boosting.stop_below is not None:
            raise InputError("`stop_below` watches held-back sets, so it needs 2 or more `folds`.")

    def fit(
        self,
        data: Sets | Sequence[Sets],
        truth: ArrayLike,
        *,
        key: PRNGKeyArray,
        progress: Progress,
        groups: ArrayLike | None = None,
    ) -> "SetClassifier":
        """`data` is one `Sets` for each kind of item. `truth` and `groups` have one entry a set."""
        kinds = _as_kinds(data)
        classes, label = _numbered(truth, len(kinds[0]), "labels")
        if not 2 <= len(classes) <= MOST_CLASSES:
            raise InputError(f"There are {len(classes)} classes. It takes 2 to {MOST_CLASSES:,}.")
        if not all(sets.features.size for sets in kinds):
            raise InputError("Every set is empty, so there is nothing to learn from.")
        size = bucket(len(label), 64, 2)
        target = (label == np.arange(len(classes))[:, None]).astype(np.float32)
        target = target[1:] if len(classes) == 2 else target
        base = _best_constant(self.boosting, target.mean(1))
        # A few huge sets are sampled, so that they do not make all the others pay.
        lengths = (
            bucket(min(sets.sizes.max(), max(8 * sets.sizes.mean(), 256)), 1, 2) for sets in kinds
        )
        rows = pad(np.arange(len(label)), size)
        items = [
            sets.padded(rows, n, sets.features.shape[1])
            for sets, n in zip(kinds, lengths, strict=True)
        ]
        examples = Examples(
            _with_summary(self.summarise, items),
            pad(target, size, axis=1),
            pad(np.ones(len(label), np.float32), size),
            np.tile(base[:, None], size),
        )
        if groups is None:  # every fold gets its share of each class
            fold = np.argsort(np.argsort(label, kind="stable")) % self.folds
        else:
            fold = deal_folds(_numbered(groups, len(label), "groups")[1], self.folds)
        examples = jax.device_put(examples)
        held = [pad((fold == k) & (self.folds > 1), size) for k in range(self.folds)]
        ensembles = train(
            self.boosting.sized_for(target.sum(1).mean()),
            [self.learner] * len(examples.items),
            [Member(examples, own) for own in held],
            key,
            lambda done: progress("Boosting", done, self.boosting.rounds),
        )
        widths = tuple(sets.features.shape[1] for sets in kinds)
        arrays = jax.device_put((base, combine(ensembles, 1 / self.folds)))
        return SetClassifier(self, tuple(classes.tolist()), widths, *arrays)


class SetClassifier(AbstractModel):
    spec: SetsSpec = eqx.field(static=True)
    classes: tuple[Any, ...] = eqx.field(static=True)
    widths: tuple[int, ...] = eqx.field(static=True)
    base: Float[Array, "output"]
    ensemble: Ensemble

    def __call__(
        self, *kinds: tuple[Float[Array, "item feature"], Float[Array, "item"]]
    ) -> Float[Array, "output"]:
        """One set's margins, from `(features, weights)` for each kind. Padding has weight 0."""
        items = [Items(features.T[..., None], weights[:, None]) for features, weights in kinds]
        return self.base + self.ensemble(_with_summary(self.spec.summarise, items))[:, 0]

    def predict(self, data: Sets | Sequence[Sets], *, progress: Progress) -> SetPredictions:
        kinds = self._admitted(data)
        margins = np.zeros((len(kinds[0]), len(self.base)), np.float32)
        done = 0
        for sets, votes in self._votes(kinds):
            margins[sets] = (np.asarray(self.base)[:, None] + sum(v.sum(1) for v in votes)).T
            progress("Classifying", done := done + len(sets), len(margins))
        chance = np.asarray(self.spec.boosting.loss.probability(margins), float).clip(1e-12)
        chance = np.column_stack([1 - chance, chance]) if len(self.base) == 1 else chance
        return SetPredictions(np.array(self.classes), margins, chance / chance.sum(1)[:, None])

    def explain(self, data: Sets | Sequence[Sets]) -> SetExplanation:
        kinds = self._admitted(data)
        summary = np.zeros((len(kinds[0]), len(self.base)))
        by_kind = tuple(np.zeros((len(sets.weights), len(self.base))) for sets in kinds)
        for chosen, votes in self._votes(kinds):
            for sets, result, own in zip(kinds, by_kind, votes, strict=False):
                rows = sets.rows(chosen, own.shape[1])
                result[rows[rows >= 0]] = own[:, rows >= 0].T
            if self.spec.summarise:
                summary[chosen] = votes[-1][:, 0].T
        return SetExplanation(np.asarray(self.base), summary, by_kind)

    def describe(self) -> list[Table]:
        rows = [
            ("classes", f"{len(self.classes):,}: {some_of(self.classes)}"),
            ("features of each kind of item", ", ".join(map(str, self.widths))),
            ("rounds", f"{len(self.ensemble):,}"),
        ]
        return [Table("A set classifier", rows=rows)]

    def _admitted(self, data: Sets | Sequence[Sets]) -> list[Sets]:
        kinds = _as_kinds(data)
        widths = [sets.features.shape[1] for sets in kinds]
        fits = (new in (0, old) for new, old in zip(widths, self.widths, strict=False))
        if len(widths) != len(self.widths) or not all(fits):
            raise InputError(
                f"The model was fitted on kinds of item with {list(self.widths)} features, and "
                f"these have {widths}."
            )
        return kinds

    def _votes(self, kinds: Sequence[Sets]) -> Iterator[tuple[Int[np.ndarray, "set"], list]]:
        """Batches of sets of like size, each with its items' votes."""
        largest = np.max([sets.sizes for sets in kinds], 0).clip(1)
        lengths = 4 ** np.ceil(np.log2(largest) / 2).astype(int)
        for length in np.unique(lengths).tolist():
            chosen = np.flatnonzero(lengths == length)
            size = bucket(min(len(chosen), _ITEMS_AT_ONCE // length), 1)
            batches = np.split(chosen, range(size, len(chosen), size))
            tasks = (
                [
                    sets.padded(pad(batch, size), length, width)
                    for sets, width in zip(kinds, self.widths, strict=True)
                ]
                for batch in batches
            )
            for batch, votes in zip(batches, each(_item_votes, self, tasks), strict=True):
                yield batch, [own[..., : len(batch)] for own in votes]


def _item_votes(model: SetClassifier, items: Sequence[Items]) -> tuple[Array, ...]:
    return model.ensemble.votes(_with_summary(model.spec.summarise, items))


@functools.partial(jax.jit, static_argnums=0)
def _with_summary(summarise: bool, kinds: Sequence[Items]) -> tuple[Items, ...]:
    kinds = [Items(jnp.where(kind.weights > 0, kind.features, 0), kind.weights) for kind in kinds]
    if not summarise:
        return tuple(kinds)
    columns = []
    for kind in kinds:
        present, total = kind.weights > 0, kind.weights.sum(0)
        extremes = (
            kind.features.min(1, where=present, initial=jnp.inf),
            kind.features.max(1, where=present, initial=-jnp.inf),
        )
        mean = (kind.features * kind.weights).sum(1) / jnp.where(total > 0, total, 1)
        columns += [*(jnp.where(total > 0, x, 0) for x in extremes), mean, total[None]]
    summary = jnp.concatenate(columns)[:, None]
    return *kinds, Items(summary, jnp.ones(summary.shape[1:]))


def _as_kinds(data: Sets | Sequence[Sets]) -> list[Sets]:
    kinds = list(data) if isinstance(data, Sequence) else [data]
    if not kinds or not all(isinstance(sets, Sets) for sets in kinds):
        raise InputError("Expected `Sets`, or one for each kind of item: see `Sets.from_arrays`.")
    if len(set(map(len, kinds))) > 1:
        raise InputError(f"Each kind needs the same number of sets, not {list(map(len, kinds))}.")
    return kinds


def _numbered(values: ArrayLike, sets: int, what: str) -> tuple[np.ndarray, Int[np.ndarray, "set"]]:
    if np.shape(values) != (sets,):
        raise InputError(f"There are {sets} sets, and the {what} have shape {np.shape(values)}.")
    distinct, number = np.unique(values, return_inverse=True)
    if (distinct != distinct).any():
        raise InputError(f"The {what} hold NaN. Leave those sets out.")
    return distinct, number


def _best_constant(
    boosting: Boosting, rate: Float[np.ndarray, "output"]
) -> Float[np.ndarray, "output"]:
    margins = np.linspace(-10, 10, 2001, dtype=np.float32)
    rate = np.full_like(rate, 0.5) if boosting.balance else rate
    return margins[np.argmin(boosting.loss.expected(margins, rate[:, None]), 1)]
