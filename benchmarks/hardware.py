"""How near the hot steps come to the limits of whatever device JAX has."""

import time

import harness
import jax
import jax.numpy as jnp
import numpy as np

import jaxctx
from jaxctx.boxes.rescorer import prepare
from jaxctx.boxes.scorer import Scorer
from jaxctx.boxes.synthetic import synthetic_scenes
from jaxctx.devices import each
from jaxctx.energy.batches import batch_graphs
from jaxctx.energy.icm import icm_batch
from jaxctx.regions.clustering import nearest
from jaxctx.regions.kernels import KernelMachine
from jaxctx.regions.segments import Segments
from jaxctx.setboost.learners import Lesson
from jaxctx.threads import in_threads

SWEEP_OPERATIONS = 60  # for a pair of boxes: 36 to rank it and 24 to place it
PIXEL_BYTES = 19  # its segment and code, and a count read and written
PAIR_OPERATIONS = 40  # for a pair of nodes and a label, both ways round. Moves are not counted.


def seconds(task, repeats=3):
    """The best of a few runs, after one that compiles."""
    times = []
    for _ in range(1 + repeats):
        began = time.perf_counter()
        jax.block_until_ready(task())
        times.append(time.perf_counter() - began)
    return min(times[1:])


def limits():
    """Operations and bytes a second."""
    matrix, block = jnp.ones((4096, 4096)) * np.pi, jnp.arange(1 << 27, dtype=jnp.float32)
    product, bump = (
        jax.jit(lambda x: jnp.matmul(x, x, precision="highest")),
        jax.jit(jnp.negative, donate_argnums=0),
    )
    flops, blocks = 2 * 4096**3 / seconds(lambda: product(matrix)), [block]
    bandwidth = 2 * block.nbytes / seconds(lambda: blocks.append(bump(blocks.pop())) or blocks)
    return {"Gop/s": flops, "GB/s": bandwidth}


def box_steps():
    found, truth = synthetic_scenes(2500, 20, 100)
    model = jaxctx.fit(jaxctx.load_spec("boxes"), found, truth)
    _, packing, scenes = prepare(model, found)
    strips, (voter,) = list(packing.strips(scenes)), model.scorer.voters
    view = Scorer.view(model.scorer, jax.device_put(strips[0]))[0]
    items = jax.jit(voter.spec.describe, static_argnums=2)(
        view, voter.learned, model.spec.neighbours
    )

    def per_task(step, shared, task):
        tasks = [jax.device_put(task)] * 16
        return seconds(lambda: list(each(step, shared, tasks))) / 16

    sweep = per_task(lambda scorer, strip: scorer.view(strip)[1][-1], model.scorer, strips[0])
    votes = per_task(lambda ensemble, items: ensemble(items), voter.ensemble, items)
    vote_operations = len(voter.ensemble) * sum(
        kind.weights.size * trees.count * (2 * 2**trees.depth + 9 * trees.depth)
        for kind, trees in zip(items, voter.ensemble.learners, strict=True)
    )
    trees, features = voter.ensemble.learners[0], items[0].features[:, 0, :4096]
    lesson = Lesson(features, features[0], jnp.ones(4096), trees.survey(items[0]))
    growth = per_task(lambda key, lesson: trees.grow(lesson, key), jax.random.key(0), lesson)
    growth_bytes = trees.count * trees.depth * trees.features * 4096 * 16  # bin, node, two sums
    return [
        ("Neighbour sweep", 100 * packing.size * SWEEP_OPERATIONS / sweep, "Gop/s"),
        ("Soft votes", vote_operations / votes, "Gop/s"),
        ("Histograms", growth_bytes / growth, "GB/s"),
    ]


def region_steps():
    random = np.random.default_rng(0)

    def noise(*shape):
        return random.random(shape, np.float32)

    def per_image(step, *arguments):
        return seconds(lambda: list(in_threads(lambda _: step(*arguments), range(32)))) / 32

    points, words = noise(8192, 128), noise(384, 128)
    segments = Segments.from_map(np.arange(240 * 320).reshape(240, 320) // 9600 + 1)
    codes = random.integers(0, 256, (240, 320), np.uint8)
    counting = per_image(segments.count, codes, 256)
    machine = KernelMachine(noise(2048, 320), noise(2048, 21), noise(21), noise(), noise())
    looks = noise(4096, 320)
    kernel = seconds(lambda: machine(looks))

    graphs = [jaxctx.Graph(noise(32, 8), edges={"fuzzy": noise(32, 32, 5)}) for _ in range(1024)]
    examples = [jaxctx.Example.labelled(g, g.beliefs.argmax(1)) for g in graphs[:20]]
    model = jax.device_put(jaxctx.EnergyModel.counted(jaxctx.load_spec("ri-ebm").terms, examples))
    batches = [batch.graphs for batch in batch_graphs(graphs)]
    solving = seconds(lambda: [icm_batch(model, batch, jaxctx.Icm()) for batch in batches])
    return [
        ("Visual words", 2 * points.size * len(words) / per_image(nearest, points, words), "Gop/s"),
        ("Segments' histograms", PIXEL_BYTES * codes.size / counting, "GB/s"),
        ("Kernel classifier", 2 * looks.size * len(machine.landmarks) / kernel, "Gop/s"),
        ("ICM", len(graphs) * 32**2 * 8 * PAIR_OPERATIONS / solving, "Gop/s"),
    ]


if __name__ == "__main__":
    most = limits()
    rows = [
        [name, *(f"{x / 1e9:,.0f} {unit}" for x in (rate, most[unit])), f"{rate / most[unit]:.0%}"]
        for name, rate, unit in box_steps() + region_steps()
    ]
    title = f"Hot steps on {jax.devices()[0].device_kind}"
    harness.print_table(title, ["Step", "Reached", "Limit", "Share"], rows)
