import jax
import numpy as np
import pytest

import jaxctx
from jaxctx import devices
from jaxctx.setboost.items import Items
from jaxctx.setboost.learners import Lesson


def explain_boxes(name, scenes):
    spec = jaxctx.load_spec(name)
    if name != "boxes":
        (voter,) = spec.voters
        spec = spec.replace(voters=[voter.replace(boosting=voter.boosting.replace(rounds=10))])
    jaxctx.explain(jaxctx.fit(spec, *scenes[0]), scenes[1][0])
    return {"view", "_describe", "_survey", "stride", "evidence", "ballot"}


def classify_sets(name, _):
    sets = jaxctx.Sets.from_arrays(list(np.random.default_rng(0).normal(size=(60, 4, 2))))
    jaxctx.predict(jaxctx.fit(jaxctx.load_spec(name), sets, np.arange(60) % 3), sets)
    return {"_survey", "stride", "_item_votes"}


def describe_a_scene(*_):
    jaxctx.gist_features([np.zeros((8, 8, 3), np.uint8)])
    return {"gist_of_batch"}


JOBS = {
    "boxes": explain_boxes,
    "cinbis-object": explain_boxes,
    "sets": classify_sets,
    "gist": describe_a_scene,
}


@pytest.mark.parametrize("name", JOBS)
def test_every_compiled_step_lowers_for_gpu_and_tpu(name, scenes, monkeypatch):
    steps, compiled = {}, devices._compiled

    def recording(step):
        def run(*arguments):
            steps[step.__name__] = step, *arguments
            return compiled(step)(*arguments)

        run.lower = compiled(step).lower
        return run

    monkeypatch.setattr(devices, "_compiled", recording)
    expected = JOBS[name](name, scenes)
    assert expected <= set(steps)
    monkeypatch.setattr(devices, "on_cpu", lambda: False)
    for step, *arguments in steps.values():
        leaves, tree = jax.tree.flatten(arguments)
        flat = jax.jit(lambda *xs, step=step, tree=tree: jax.tree.leaves(step(*tree.unflatten(xs))))
        for platform in "cuda", "tpu":
            module = jax.export.export(flat, platforms=[platform])(*leaves).mlir_module()
            assert "xf64>" not in module
            assert "callback" not in module


def test_the_accelerators_way_grows_the_trees_that_the_cpus_does(monkeypatch):
    random, trees = np.random.default_rng(0), jaxctx.Trees(depth=3, count=2, smoothing=0.0)
    features = np.float32(random.normal(size=(6, 500)))
    survey = trees.survey(Items(features[:, None], np.ones((1, 500))))
    pull = np.sign(features[:3]).T @ np.float32([3, 2, 1])
    grown = []
    for on_cpu in True, False:
        monkeypatch.setattr(devices, "on_cpu", lambda on_cpu=on_cpu: on_cpu)
        lesson = jax.device_put(Lesson(features, pull, np.ones(500), survey))
        grown.append(jax.jit(lambda own: trees.grow(own, jax.random.key(0)))(lesson))
    assert grown[0].feature.tolist() == [[0, 1, 2]] * 2
    jax.tree.map(np.testing.assert_allclose, *grown)
