"""Tell VOC results, YOLO labels and stray notes apart: all are folders of text files."""

import re
from pathlib import Path

VOC_NAME = re.compile(r"((?:comp.*?_)?det_[^_]+_)(.+)")

_NUMBER = rb"(?:[ \t]+[-+]?(?:\.?\d[\d.,e+-]*|nan|inf))"
_ROW = re.compile(rb"(?mi)^\W*\d+[ \t]+-?\d*\.\d|%b{4}\s" % _NUMBER)
# The last number but one is YOLO's height, which is below 2, or VOC's right edge, which is not.
_VOC_ROW = re.compile(rb"%b{3}[ \t]+([2-9]|[1-9]\d+)(\.\d*)?%b\s*$" % (_NUMBER, _NUMBER))
_HEAD_BYTES = 1 << 12


def holds_rows(file: Path) -> bool:
    """Whether it is a text file of boxes, or an empty one. Lists of names and notes are not."""
    if file.suffix.lower() != ".txt" or file.name.lower() == "classes.txt":
        return False
    head = _head(file)
    return not head or b"\0" in head or _ROW.search(head + b"\n") is not None


def voc_result_files(files: list[Path]) -> list[Path]:
    """Those that are VOC results, by their names or else by boxes in pixels; none for YOLO."""
    if named := [file for file in files if VOC_NAME.fullmatch(file.stem)]:
        return named
    for file in filter(holds_rows, files):
        if line := next(iter(_head(file).splitlines()), b""):
            return list(filter(holds_rows, files)) if _VOC_ROW.search(line) else []
    return []


def _head(file: Path) -> bytes:
    with file.open("rb") as opened:
        return opened.read(_HEAD_BYTES).removeprefix(b"\xef\xbb\xbf").strip()
