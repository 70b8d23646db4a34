"""The two data sets of the region benchmarks."""

from pathlib import Path
from typing import NamedTuple

from harness import data_folder


class DataSet(NamedTuple):
    root: Path
    fit_ids: Path
    score_ids: Path

    @property
    def truth(self):
        return "--masks", self.root / "masks", "--classes", self.root / "classes.txt"


def data_sets():
    root = data_folder()
    return {
        "MSRC": DataSet(root / "msrc", root / "msrc/trainval.txt", root / "msrc/test.txt"),
        "Stanford": DataSet(
            root / "stanford", root / "stanford/train.txt", root / "stanford/test.txt"
        ),
    }
