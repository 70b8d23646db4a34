import pytest
from msgspec.structs import replace

import jaxctx
from jaxctx.regions.synthetic import landscapes


@pytest.fixture(scope="session")
def quick():
    """A built-in spec that tries and learns less, so that it fits in a few seconds."""

    def load(name, **changes):
        spec = jaxctx.load_spec(name)
        learner = replace(spec.learner, steps=100) if name.startswith("regions") else spec.learner
        choice = {"penalties": (0.15,)} if name.startswith("regions") else {"costs": (10,)}
        classifier = replace(spec.classifier, widths=(2.8,), landmarks=256, **choice)
        descriptors = [replace(d, words=16) if hasattr(d, "words") else d for d in spec.descriptors]
        spec = replace(spec, folds=3, learner=learner, classifier=classifier)
        return replace(spec, descriptors=descriptors, **changes)

    return load


@pytest.fixture(scope="session")
def seen():
    return landscapes(40, seed=0)


@pytest.fixture(scope="session")
def unseen():
    scenes, truth = landscapes(30, seed=1)
    return jaxctx.Scenes(scenes.images, dict(truth.given_regions())), truth


@pytest.fixture(scope="session")
def model(quick, seen):
    return jaxctx.fit(quick("regions"), *seen)
