"""The built-in specs, installed as `jaxctx_specs`."""
