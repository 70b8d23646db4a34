import dataclasses
import json
import re

import numpy as np
import pytest

from jaxctx.boxes.explanation import BoxExplanation
from jaxctx.boxes.synthetic import synthetic_scenes
from jaxctx.regions.explanation import ImageExplanation, RegionsExplanation
from jaxctx.regions.scenes import Scenes
from jaxctx.regions.segments import Segments

HOSTILE = (
    "</script><script>window.hacked=1</script>",
    '"><img src=x onerror=window.hacked=1>',
    "<!--<script>",
    r"{{ 7 * 7 }} $\frac{$ &amp;",
    "__proto__",
    "long " * 500,
    "half \udc80 of\na\0pair",
)


@pytest.fixture(scope="session")
def hostile():
    return HOSTILE


@pytest.fixture(scope="session")
def made_up_boxes():
    """Random votes, and the truth. `names` are for the first classes and the first images."""

    def make(images=30, classes=12, boxes=16, names=(), sources=0):
        found, truth = synthetic_scenes(images, classes, boxes)
        renamed = {
            field: (*names, *getattr(found, field)[len(names) :])
            for field in ("classes", "image_ids")
        }
        found, truth = (dataclasses.replace(rows, **renamed) for rows in (found, truth))
        rng, row = np.random.default_rng(0), np.arange(len(found))[:, None]
        neighbours = row - row % boxes + (row + np.arange(1, 13)) % boxes
        base, own = np.log(found.score / (1 - found.score)), rng.normal(size=len(found))
        votes = rng.normal(0, 0.3, neighbours.shape)
        score = 1 / (1 + np.exp(-base - own - votes.sum(1)))
        shares = rng.dirichlet(np.ones(sources), len(found)) if sources else None
        explanation = BoxExplanation(
            before=found,
            after=dataclasses.replace(found, score=score),
            rescored=np.ones(len(found), bool),
            alone=found.score,
            base=base,
            own={"its shape": own},
            neighbours=neighbours,
            votes=votes,
            feature_use={"neighbours": dict.fromkeys(found.classes, 1 / classes)},
            source_chances=shares,
            source_shares=shares,
        )
        return explanation, truth

    return make


@pytest.fixture(scope="session")
def made_up_regions():
    """An explanation of images that all have the one map of segments, with random labels."""

    def make(numbered, names=("sky", "sea", "sand"), images=3, judged=True):
        rng, segments = np.random.default_rng(0), Segments.from_map(numbered)

        def image(name):
            before, after, truth = rng.integers(len(names), size=(3, len(segments)))
            confidences, shares = rng.random((2, len(after))), rng.normal(size=(2, len(after), 2))
            truth = truth if judged else None
            return ImageExplanation(name, segments, before, after, *confidences, *shares, 0, truth)

        ids = [f"{names[0]} {i}" for i in range(images)]
        return RegionsExplanation(
            classes=names,
            colours=rng.integers(256, size=(len(names), 3)).tolist(),
            terms=["belief", names[0]],
            images=[*map(image, ids)],
            cooccurrence=rng.random((len(names),) * 2),
            relations={"above": rng.normal(size=(len(names),) * 2)},
            scenes=Scenes(segments=dict.fromkeys(ids, numbered)),
        )

    return make


@pytest.fixture(scope="session")
def data_of():
    """What a page holds for its script."""

    def read(path):
        return json.loads(re.search(r'json">(.*?)</script>', path.read_text("utf-8"))[1])

    return read
