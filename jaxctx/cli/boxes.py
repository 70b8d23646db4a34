"""The `jaxctx boxes` commands."""

import typer

app = typer.Typer(help="Rescore a detector's boxes.", no_args_is_help=True)
