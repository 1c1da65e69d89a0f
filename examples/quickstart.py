"""All five commands on drawn shapes, then the built-in model on a photo: python examples/quickstart.py [FOLDER]

It works in FOLDER, or else in a new temporary folder, and leaves its data, runs and report there.
"""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from matplotlib.cbook import get_sample_data

PICTURES = ["red-circle-on-white-14.png", "blue-star-on-black-14.png", "green-triangle-on-white-15.png"]
COMMANDS = [
    "prepare shapes --encoder resnet18",
    "train --name plain --epochs 3",
    "train --name ranked --epochs 3 --ranking-weight 1e-6",
    "evaluate plain",
    "compare plain ranked --report comparison.html",
    "caption --model plain " + " ".join(f"data/shapes/photos/test/{name}" for name in PICTURES),
    "caption photo.jpg",
]


def main() -> None:
    folder = Path(sys.argv[1] if len(sys.argv) > 1 else tempfile.mkdtemp(prefix="showtell-"))
    folder.mkdir(parents=True, exist_ok=True)
    if not (folder / "photo.jpg").exists():
        shutil.copy(str(get_sample_data("grace_hopper.jpg", asfileobj=False)), folder / "photo.jpg")
    print(f"The data, the runs, photo.jpg and comparison.html will be in {folder}")
    for command in COMMANDS:
        print(f"\n$ showtell {command}", flush=True)
        if status := subprocess.call([sys.executable, "-m", "showtell", *command.split()], cwd=folder):
            sys.exit(status)


if __name__ == "__main__":
    main()
