import jax
import pytest

import jaxctx
from jaxctx import devices


@pytest.mark.parametrize("name", ["boxes", "cinbis-object"])
def test_every_compiled_step_lowers_for_gpu_and_tpu(name, scenes, monkeypatch):
    steps, run = {}, devices._threaded

    def record(step, shared, tasks):
        tasks = list(tasks)
        steps[step.__name__] = step.__wrapped__, shared, tasks[0]
        return run(step, shared, iter(tasks))

    monkeypatch.setattr(devices, "_threaded", record)
    spec = jaxctx.load_spec(name)
    if name != "boxes":
        (voter,) = spec.voters
        spec = spec.replace(voters=[voter.replace(boosting=voter.boosting.replace(rounds=10))])
    jaxctx.explain(jaxctx.fit(spec, *scenes[0]), scenes[1][0])
    assert {"view", "_describe", "_survey", "stride", "evidence", "ballot"} <= set(steps)
    for step, *arguments in steps.values():
        leaves, tree = jax.tree.flatten(arguments)
        flat = jax.jit(lambda *xs, step=step, tree=tree: jax.tree.leaves(step(*tree.unflatten(xs))))
        for platform in "cuda", "tpu":
            module = jax.export.export(flat, platforms=[platform])(*leaves).mlir_module()
            assert "xf64>" not in module
            assert "callback" not in module
