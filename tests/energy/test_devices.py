import os
import subprocess
import sys

import jax
import numpy as np
import pytest

import jaxctx
from jaxctx.energy import learning
from jaxctx.energy.batches import batch_examples
from jaxctx.energy.icm import icm_batch
from jaxctx.regions import clustering, kernels
from jaxctx.regions.explanation import both_shares

SCRIPT = """
import jax, jaxctx, numpy as np, sys
from jaxctx.energy.batches import batch_graphs
from jaxctx.energy.learned_terms import Belief, Pairs
from jaxctx.energy.learning import Gradient

random = np.random.default_rng(0)
graphs = [
    jaxctx.Graph(random.dirichlet(np.ones(3), n), edges={"e": random.random((n, n))})
    for n in random.integers(1, 16, 70)
]
assert len(next(batch_graphs(graphs)).graphs.beliefs.devices()) == int(sys.argv[1])
examples = [jaxctx.Example.labelled(g, np.arange(len(g.known)) % 3) for g in graphs]
model = jaxctx.learn([Belief(), Pairs(edges="e")], examples, Gradient(steps=10))
solutions = jaxctx.icm_all(model, graphs)
print(*model.weights, *(s.energy for s in solutions))
print(*np.concatenate([s.labels for s in solutions]))
"""


def test_several_devices_agree_with_one():
    def run(devices):
        settings = {"JAX_PLATFORMS": "cpu", "JAX_NUM_CPU_DEVICES": devices}
        printed = subprocess.check_output(
            [sys.executable, "-c", SCRIPT, devices], env=os.environ | settings
        )
        return np.array(printed.split(), float)

    np.testing.assert_allclose(run("2"), run("1"), atol=1e-3)


@pytest.mark.parametrize("name", ["regions", "ri-ebm"])
def test_every_compiled_step_lowers_for_cuda_and_tpu(name):
    spec, ones = jaxctx.load_spec(name), lambda *shape: np.ones(shape, np.float32)
    edges = {relation.name: ones(4, 4, 2) for relation in spec.relations}
    graph = jaxctx.Graph(ones(4, 3), {"surroundings": ones(4, 3)}, edges)
    examples = [jaxctx.Example(graph, ones(4, 3))]
    model, [batch] = jaxctx.EnergyModel.counted(spec.terms, examples), batch_examples(examples, 2)
    machine, learner = (
        kernels.KernelMachine(ones(8, 5), ones(8, 3), ones(3), ones(), ones()),
        learning.Gradient(),
    )
    steps = [
        (kernels.train, spec.classifier, ones(2, 8, 5), ones(2, 8, 3), ones(8, 5), ones(), ones(2)),
        (kernels.decide, machine, ones(8, 5)),
        (clustering._nearest_of_block, ones(8, 5), ones(3, 5)),
        (icm_batch, model, batch.graphs, spec.solver),
        (both_shares, model, batch.graphs, batch.graphs.known),
        (
            learning._step,
            learner,
            model,
            learner.optimiser().init(model),
            model,
            batch.graphs,
            batch.targets,
            ones(2),
        ),
        (jaxctx.sample, model, graph, jax.random.key(0)),
    ]
    for step, *arguments in steps:
        text = jax.export.export(step, platforms=["cuda", "tpu"])(*arguments).mlir_module()
        assert "xf64" not in text and "callback" not in text
