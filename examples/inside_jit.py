"""Use a rescorer inside your own compiled function. Run `jaxctx demo` first, for its model."""

import jax
import jax.numpy as jnp

import jaxctx

model = jaxctx.load("jaxctx-demo/boxes/model.jaxctx")


@jax.jit
def postprocess(model, boxes, labels, scores):
    """For a batch of padded images, as a detector's head would give them."""
    return jax.vmap(model)(boxes, labels, scores, scores > 0)


# A desk with a monitor on it, a sail that has no boat, and a row of padding.
names = ["desk", "monitor", "sail", "desk"]
boxes = jnp.array([[215.0, 275, 425, 385], [250, 175, 390, 275], [20, 20, 160, 120], [0, 0, 0, 0]])
labels = jnp.array([model.classes.index(name) for name in names])
scores = jnp.array([0.8, 0.6, 0.6, 0.0])

(new,) = postprocess(model, boxes[None], labels[None], scores[None])
for name, before, after in zip(names[:3], scores, new, strict=False):
    print(f"{name}: {before:.2f} -> {after:.2f}")

# It is differentiable too.
slopes = jax.jit(jax.grad(lambda scores: model(boxes, labels, scores, scores > 0)[1]))(scores)
print("The slope of the monitor's new score in each old one:", slopes)
