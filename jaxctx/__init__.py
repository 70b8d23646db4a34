"""Improve a vision model's output from context, with no retraining."""

import lazy_loader

# The exports stand in `__init__.pyi` and load on first use, so `--help` does not import JAX.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
