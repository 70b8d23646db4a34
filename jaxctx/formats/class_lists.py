"""The file that names the classes of masks: one a line, perhaps with its colour."""

import dataclasses
import re
from pathlib import Path

from jaxctx.errors import InputError
from jaxctx.formats.files import read_text
from jaxctx.regions.masks import Colour

_GAP = r"[\s,;:|]"
_RGB = rf'["(\[]*(?P<r>\d{{1,3}}){_GAP}+(?P<g>\d{{1,3}}){_GAP}+(?P<b>\d{{1,3}})[")\]]*'
_WITH_COLOUR = [
    re.compile(rf"(?P<name>.+?){_GAP}+{_RGB}"),
    re.compile(rf"{_RGB}{_GAP}+(?P<name>.+)"),
    re.compile(rf"(?P<name>.+?){_GAP}+#(?P<hex>[0-9a-fA-F]{{6}})"),
]
_NUMBERED = re.compile(rf"(\d{{1,5}}){_GAP}+(.+)")
_NAME_COLUMNS = ("name", "class", "class_name", "label", "category")
_COLOUR_COLUMNS = (("r", "red"), ("g", "green"), ("b", "blue"))
_VALUE_COLUMNS = ("id", "index", "value", "class_id", "pixel_value")
_VOID_NAMES = ("void", "unlabeled", "unlabelled", "ignore", "__ignore__")
_LONGEST_LINE = 300


@dataclasses.dataclass(frozen=True)
class ClassList:
    """`coding` gives each colour's class, and -1 for void. It is empty without colours."""

    names: list[str]
    coding: dict[Colour, int] = dataclasses.field(default_factory=dict)

    @property
    def colours(self) -> list[Colour]:
        first = {label: colour for colour, label in reversed(self.coding.items())}
        return [first[label] for label in range(len(self.names)) if label in first]


def read_classes(path: Path) -> ClassList:
    """Without colours, a class's value is its line, from 0. With them, `void` is no class."""
    lines, written = {}, read_text(path).splitlines()
    for number, line in enumerate(written, 1):
        if len(line) > _LONGEST_LINE:
            raise InputError(
                f"{path}, line {number}: it is too long for a class. Write one a line."
            )
        if (text := " ".join(line.split()).rstrip(",;: ")) and not text.startswith("#"):
            lines[number] = text
    if any(map(_is_header, written[:5])):
        lines = _table_as_lines(path)
    parsed = {number: _name_and_colour(text) for number, text in lines.items()}
    if not any(parsed.values()):
        names = _unnumbered(list(lines.values()), path)
        return ClassList([name for name in names if name != "__ignore__"])
    labels: dict[str, int] = {}
    coding: dict[Colour, int] = {}
    for number, entry in parsed.items():
        if entry is None or max(entry[1]) > 255:
            raise InputError(
                f"{path}, line {number}: {lines[number]!r} needs a name and a colour, as other "
                "lines have: `sky 128 128 255`, with values up to 255."
            )
        name, colour = entry
        label = -1 if name.lower() in _VOID_NAMES else labels.setdefault(name, len(labels))
        if coding.setdefault(colour, label) != label:
            raise InputError(f"{path}, line {number}: two classes have the colour {colour}.")
    return ClassList(list(labels), coding)


def _is_header(line: str) -> bool:
    cells = {cell.strip(' "').replace(" ", "_") for cell in re.split("[,;|\t]", line.lower())}
    return not cells.isdisjoint(_NAME_COLUMNS) and not cells.isdisjoint(
        ("r", "red", *_VALUE_COLUMNS)
    )


def _table_as_lines(path: Path) -> dict[int, str]:
    """A table with a header, in the plain form: each name after its colour, or else its value."""
    from jaxctx.formats.tables import read_table  # polars is slow to import

    sheet = read_table(path)
    wanted = _COLOUR_COLUMNS if sheet.find(*_COLOUR_COLUMNS[0]) else (_VALUE_COLUMNS,)
    numbers = zip(*(sheet.numbers(sheet.require(*names)) for names in wanted), strict=True)
    rows = zip(sheet.row_numbers, numbers, sheet.text(sheet.require(*_NAME_COLUMNS)), strict=True)
    return {
        int(row): " ".join([*(f"{n:g}" for n in own), *name.split()]) for row, own, name in rows
    }


def _name_and_colour(text: str) -> tuple[str, Colour] | None:
    for pattern in _WITH_COLOUR:
        if match := pattern.fullmatch(text):
            parts = match.groupdict()
            red, green, blue = (
                bytes.fromhex(parts["hex"]) if "hex" in parts else (int(parts[k]) for k in "rgb")
            )
            return _unquoted(parts["name"]), (red, green, blue)
    return None


def _unnumbered(lines: list[str], path: Path) -> list[str]:
    """The names, without the value that may stand before each of them."""
    matches = [match for line in lines if (match := _NUMBERED.fullmatch(line))]
    if len(matches) < max(len(lines), 2):
        return list(map(_unquoted, lines))
    if sorted(int(match[1]) for match in matches) != list(range(len(lines))):
        raise InputError(
            f"{path}: the classes' numbers must run from 0 without a gap. For other values, give "
            "each as a grey colour: `road 7 7 7`."
        )
    return [_unquoted(match[2]) for match in sorted(matches, key=lambda match: int(match[1]))]


def _unquoted(name: str) -> str:
    return name[1:-1].strip() if len(name) > 2 and name[0] == name[-1] == '"' else name
