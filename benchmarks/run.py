"""Every benchmark, one after another. Name sections to run only those."""

import subprocess
import sys
from pathlib import Path

import harness


def scripts(*names):
    for name in names:
        subprocess.run([sys.executable, Path(__file__).with_name(f"{name}.py")], check=True)


def accuracy():
    scripts("boxes", "fusion", "regions")


def speed():
    scripts("boxes_speed", "evaluate_speed", "regions_speed", "gist_speed", "hardware", "verbs")


def scale():
    scripts("scale")


def limits():
    scripts("limits", "regions_limits")


if __name__ == "__main__":
    harness.run_sections(accuracy, speed, scale, limits)
