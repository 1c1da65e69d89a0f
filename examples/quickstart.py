"""All five commands on drawn shapes: python examples/quickstart.py [FOLDER]

It works in FOLDER, or else in a new temporary folder, and leaves its data, runs and report there.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

PICTURES = ["red-circle-on-white-14.png", "blue-star-on-black-14.png", "green-triangle-on-white-15.png"]
COMMANDS = [
    "prepare shapes --encoder resnet18",
    "train --name plain --epochs 3",
    "train --name ranked --epochs 3 --ranking-weight 1e-6",
    "evaluate plain",
    "compare plain ranked --report comparison.html",
    "caption --model plain " + " ".join(f"data/shapes/photos/test/{name}" for name in PICTURES),
]


def main() -> None:
    folder = Path(sys.argv[1] if len(sys.argv) > 1 else tempfile.mkdtemp(prefix="showtell-"))
    folder.mkdir(parents=True, exist_ok=True)
    for command in COMMANDS:
        print(f"\n$ showtell {command}", flush=True)
        if status := subprocess.call([sys.executable, "-m", "showtell", *command.split()], cwd=folder):
            sys.exit(status)
    print(f"\nThe data, the runs and comparison.html are in {folder}")


if __name__ == "__main__":
    main()
