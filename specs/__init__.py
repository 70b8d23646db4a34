"""The built-in specs, installed as `jaxctx.specs`."""
