"""The `jaxctx regions` commands."""

import typer

app = typer.Typer(help="Label the regions of images.", no_args_is_help=True)
