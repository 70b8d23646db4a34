"""What a labeller was fitted on, and how it did on held-out images."""

from collections.abc import Sequence
from typing import Literal

import equinox as eqx
import numpy as np
from jaxtyping import Float, Int

from jaxctx.errors import InputError, some_of
from jaxctx.regions.context import Context
from jaxctx.tables import Table

Kind = Literal["given", "auto", "own"]

_KINDS = {"given": "the masks' given regions", "auto": "automatic", "own": "your own"}


class FitRecord(eqx.Module):
    """`accuracy` is by segments and by pixels, in percent, after each of `stages`."""

    kind: Kind = eqx.field(static=True)
    stages: tuple[str, ...] = eqx.field(static=True)
    strength: float = eqx.field(static=True)
    accuracy: Float[np.ndarray, "stage 2"]
    sizes: Int[np.ndarray, "image"]
    class_counts: Int[np.ndarray, "label"]
    cooccurrence: Float[np.ndarray, "label label"]

    @classmethod
    def of(
        cls,
        kind: Kind,
        sizes: Sequence[int],
        counts: Int[np.ndarray, "segment label"],
        stages: dict[str, Int[np.ndarray, "node"]],
        context: Context,
    ) -> "FitRecord":
        """`stages` are the held-out labels before context, for the same rows as its own."""
        stages, true = stages | {"context": context.labels}, counts[context.rows]
        labels = np.stack(list(stages.values()), 1)
        segments = (labels == true.argmax(1)[:, None])[true.any(1)].mean(0)
        pixels = np.take_along_axis(true, labels, 1).sum(0) / true.sum()
        return cls(
            kind=kind,
            stages=tuple(stages),
            strength=context.strength,
            accuracy=100 * np.stack([segments, pixels], 1),
            sizes=np.array(sizes),
            class_counts=np.bincount(counts.argmax(1)[counts.any(1)], minlength=counts.shape[1]),
            cooccurrence=context.cooccurrence,
        )

    def check_sizes(self, sizes: Sequence[int]) -> None:
        """Touching given regions never share a class. On superpixels that lesson does harm."""
        usual = np.median(self.sizes)
        if (
            self.kind == "given"
            and len(sizes) >= 8
            and np.median(sizes) > max(4 * usual, self.sizes.max())
        ):
            raise InputError(
                f"The model was fitted on whole regions, about {usual:.0f} an image, and these "
                f"images have about {np.median(sizes):.0f} segments. Fit it with --segments of "
                "this kind."
            )

    def tables(self, classes: Sequence[str], source: str) -> list[Table]:
        unseen = [name for name, count in zip(classes, self.class_counts, strict=True) if not count]
        facts = [
            ("Images", f"{len(self.sizes):,}"),
            ("Segments", f"{self.sizes.sum():,}: {_KINDS[self.kind]}"),
            ("Input", source),
            ("Classes", f"{len(classes):,}: {some_of(classes, 12)}"),
            ("Classes without a segment", some_of(unseen) or "none"),
        ]
        gains = [("", "")] + [
            tuple(f"{g:+.2f}" for g in step) for step in np.diff(self.accuracy, axis=0)
        ]
        rows = [
            (stage, f"{segments:.2f}", gain[0], f"{pixels:.2f}", gain[1])
            for stage, (segments, pixels), gain in zip(
                self.stages, self.accuracy, gains, strict=True
            )
        ]
        note = f"Context did best at {self.strength:.0%} of its learned strength."
        if self.strength in (0, 1):
            note = "" if self.strength else "Context did not clearly help, so it is left out."
        columns = ("After", "Segments right", "Gain", "Pixels right", "Gain")
        return [
            Table("Fitted on", rows=facts),
            Table("On held-out images, in percent", columns, rows, note),
        ]
