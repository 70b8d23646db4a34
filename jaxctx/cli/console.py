"""Results go to stdout; progress and remarks go to stderr. Users' text is never markup."""

import contextlib
import sys
from collections.abc import Iterator

from jaxctx.progress import Progress, silent
from jaxctx.tables import Table


def show(*tables: Table) -> None:
    for table in tables:
        print(_printable(str(table)), end="\n\n")


def remark(text: str) -> None:
    print(_printable(text), file=sys.stderr)


@contextlib.contextmanager
def progress_bars() -> Iterator[Progress]:
    """A progress callback that draws one bar a stage, if stderr is a terminal."""
    if not sys.stderr.isatty():
        yield silent
        return
    import rich.console
    import rich.progress

    tasks: dict[str, rich.progress.TaskID] = {}
    with rich.progress.Progress(console=rich.console.Console(stderr=True), transient=True) as bars:

        def update(stage: str, done: int, total: int) -> None:
            if stage not in tasks:
                tasks[stage] = bars.add_task(stage)
            bars.update(tasks[stage], completed=done, total=total)

        yield update


def _printable(text: str) -> str:
    """Control characters in a class or file name must not steer the terminal."""
    return "".join(
        c if (c >= " " and not "\x7f" <= c <= "\x9f") or c == "\n" else "?" for c in text
    )
