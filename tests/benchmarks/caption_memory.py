"""The peak memory of `showtell caption` as a whole process, on made-up photos. Needs Linux or macOS.

python tests/benchmarks/caption_memory.py [--model RUN] [--sizes 500 5000] [--sidecar]

The exit status is 1 if the largest folder needs over 20% more than the smallest.
"""

import argparse
import os
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from PIL import Image

ALLOWED = 1.2

# In a process of its own, since a child's peak memory starts at its parent's.
TINY_MODEL = """
import dataclasses, safetensors.torch, torch, torchvision, showtell
from showtell.vision.catalogue import ARCHITECTURES, Preprocessing
ARCHITECTURES["resnet18"] = dataclasses.replace(ARCHITECTURES["resnet18"], preprocessing=Preprocessing(size=64))
torch.manual_seed(0)
safetensors.torch.save_file(torchvision.models.resnet18().state_dict(), "random.safetensors")
showtell.prepare("shapes", limit=160, encoder="resnet18", weights="random.safetensors", grid=2)
showtell.train("shapes", "tiny", embedding_size=32, hidden_size=48, epochs=12, learning_rate=0.01)
"""


def make_photos(folder, count):
    """Coloured blobs at Flickr's usual size, 100 to a folder."""
    generator = random.Random(0)
    for number in range(count):
        path = folder / f"{number // 100:03}" / f"{number:06}.jpg"
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.frombytes("RGB", (8, 6), generator.randbytes(144)).resize((500, 375), Image.Resampling.BILINEAR).save(
            path
        )


def peak_megabytes(arguments):
    process = subprocess.Popen([sys.executable, "-m", "showtell", "caption", *arguments])
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit("showtell caption failed")
    return usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6


def measure(folder, model, count, sidecar):
    photos, output = folder / f"photos-{count}", folder / f"captions-{count}.jsonl"
    make_photos(photos, count)
    start = time.perf_counter()
    peak = peak_megabytes([photos, "--model", model, "--output", output, *["--sidecar"] * sidecar])
    captions = len(output.read_bytes().splitlines())
    print(f"{captions:,} of {count:,} photos: {peak:.0f} MB, {time.perf_counter() - start:.0f} s", flush=True)
    return peak


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--model", default="tiny", help="a run, builtin, or tiny: a random ResNet-18 at 64 pixels")
    parser.add_argument("--sizes", type=int, nargs="+", default=[500, 5000], help="photos in each folder")
    parser.add_argument("--sidecar", action="store_true", help="write sidecars too")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder, model = Path(name), options.model
        if model == "tiny":
            subprocess.run([sys.executable, "-c", TINY_MODEL], cwd=folder, check=True)
            model = folder / "runs" / "tiny"
        peaks = [measure(folder, model, count, options.sidecar) for count in sorted(options.sizes)]
    print(f"Ratio {peaks[-1] / peaks[0]:.3f}, of at most {ALLOWED}")
    sys.exit(peaks[-1] > ALLOWED * peaks[0])


if __name__ == "__main__":
    main()
