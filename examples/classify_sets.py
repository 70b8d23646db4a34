"""Classify sets that are not images: a bank account's payments, of which there are any number.

In these made-up accounts, fraud shows as a few payments that are both large and made at night.
Only the accounts are labelled, and the model finds the payments by itself.
"""

import numpy as np

import jaxctx

rng = np.random.default_rng(0)


def account(fraud):
    """One row a payment: its hour, and its amount."""
    count = rng.integers(5, 30)
    hour, amount = rng.normal(14, 4, count) % 24, rng.lognormal(3, 1, count)
    if fraud:
        hour[:2], amount[:2] = rng.uniform(0, 5, 2), rng.lognormal(5, 0.4, 2)
    return np.column_stack([hour, amount])


labels = rng.choice(["honest", "fraud"], 800)
accounts = [account(label == "fraud") for label in labels]
train, test = jaxctx.Sets.from_arrays(accounts[:600]), jaxctx.Sets.from_arrays(accounts[600:])

model = jaxctx.fit(jaxctx.load_spec("sets"), train, labels[:600])
print(jaxctx.evaluate(jaxctx.predict(model, test), labels[600:]))

# Every payment has a vote. A positive one is for the second of `model.classes`: "honest".
(votes,) = jaxctx.explain(model, test).votes
hour, amount = test.features[votes.argmin()]
print(f"The most suspicious payment: {amount:.0f}, at hour {hour:.0f}.")
