import pytest

import jaxctx
from jaxctx.boxes.synthetic import synthetic_scenes


@pytest.fixture(scope="session")
def scenes():
    """Detections and truth to fit on, and others to score."""
    return synthetic_scenes(300, seed=0), synthetic_scenes(300, seed=1)


@pytest.fixture(scope="session")
def model(scenes):
    return jaxctx.fit(jaxctx.load_spec("boxes"), *scenes[0])


@pytest.fixture(scope="session")
def quick_spec():
    """The default, less what is slow to compile."""
    spec = jaxctx.load_spec("boxes")
    (voter,) = spec.voters
    refinement = voter.boosting.refinement.replace(steps=0)
    boosting = voter.boosting.replace(rounds=10, rate=0.5, refinement=refinement)
    return spec.replace(voters=(voter.replace(boosting=boosting),))


@pytest.fixture(scope="session")
def gain():
    def of(model, found, truth, **options):
        after = jaxctx.evaluate(jaxctx.predict(model, found), truth, **options)
        return after.ap - jaxctx.evaluate(found, truth, **options).ap

    return of
