"""Every benchmark, one after another: accuracy first, then speed and limits."""

import subprocess
import sys
from pathlib import Path

ACCURACY = "boxes", "fusion", "regions"
SPEED = "boxes_speed", "evaluate_speed", "regions_speed", "gist_speed", "verbs", "hardware"
LIMITS = "scale", "limits", "regions_limits"

if __name__ == "__main__":
    for name in ACCURACY + SPEED + LIMITS:
        subprocess.run([sys.executable, Path(__file__).with_name(f"{name}.py")], check=True)
