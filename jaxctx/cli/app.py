"""The `jaxctx` command. Commands import what they need when they run, so `--help` is quick."""

import gc
import os
import sys
from pathlib import Path
from typing import Annotated

import platformdirs
import typer

from jaxctx.cli import boxes, demo, regions
from jaxctx.cli.console import show
from jaxctx.errors import InputError, some_of
from jaxctx.tables import Table
from jaxctx.traces import keep_traces

app = typer.Typer(
    help="Improve a vision model's output from context, with no retraining.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
app.command()(demo.demo)
app.add_typer(boxes.app, name="boxes")
app.add_typer(regions.app, name="regions")


@app.callback()
def join_machines(
    coordinator: Annotated[
        str | None, typer.Option(help="To use several machines: HOST:PORT of process 0.")
    ] = None,
    processes: Annotated[int, typer.Option(min=1, help="How many processes take part.")] = 1,
    process: Annotated[int, typer.Option(min=0, help="This one's number, from 0.")] = 0,
) -> None:
    if process >= processes or (processes > 1) != (coordinator is not None):
        raise InputError("--coordinator needs --processes of 2 or more, and a --process below it.")
    if coordinator:
        import jax

        # By default JAX would listen on every interface.
        jax.distributed.initialize(
            coordinator, processes, process, coordinator_bind_address=coordinator
        )


@app.command()
def specs(name: Annotated[str | None, typer.Argument(help="The spec to print.")] = None) -> None:
    """List the built-in specs, or print one to edit."""
    from jaxctx.verbs.spec_files import builtin_specs

    texts = builtin_specs()
    if name is None:
        rows = [(key, text.splitlines()[0].removeprefix("# ")) for key, text in texts.items()]
        show(Table("Built-in specs", rows=rows))
    elif name in texts:
        print(texts[name], end="")
    else:
        raise InputError(f"No built-in spec is called {name!r}. There are {some_of(texts, 99)}.")


@app.command()
def inspect(model: Annotated[Path, typer.Argument(help="A model file.")]) -> None:
    """Show what a model was fitted on, what to expect of it, and its spec."""
    from jaxctx.verbs.model_files import load
    from jaxctx.verbs.spec_files import spec_to_toml

    loaded = load(model)
    show(*loaded.describe())
    print(spec_to_toml(loaded.spec), end="")


def main() -> None:
    _keep_compiled_code()
    _tune_process()
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    try:
        app()
    except (InputError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(2)
    finally:
        gc.freeze()  # the interpreter need not search them all on its way out


def _keep_compiled_code() -> None:
    """Turn on JAX's compilation cache, which reads these variables when it is imported."""
    usual = platformdirs.user_cache_path("jaxctx") / "compiled"
    folder = os.environ.setdefault("JAX_COMPILATION_CACHE_DIR", str(usual))
    os.environ.setdefault("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "0")
    if folder and "://" not in folder:
        keep_traces(Path(folder, "traces"))


def _tune_process() -> None:
    gc.set_threshold(500_000)  # importing and tracing make many objects and little garbage
    bytes(30 << 20)  # once it has freed a large block, glibc reuses memory and faults less
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "20")  # idle threads would spin for 0.1 s
