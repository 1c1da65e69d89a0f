"""What each hand-tuned trick saves, as a share of the CPU time of a search.

python -m tests.benchmarks.tricks RUN [--data flickr8k]
"""

import argparse
import time
from unittest import mock

import torch

from showtell import Captioner
from showtell.base.progress import SILENT
from showtell.data.dataset import open_dataset
from showtell.search import beam
from showtell.vision.cache import FeatureCache


def plain_extend(beams, log_probs, width):
    totals, best = (log_probs + beams.log_probs[:, :, None]).flatten(1).topk(width)
    parents, words = best // log_probs.shape[2], best % log_probs.shape[2]
    earlier = beams.words.take_along_dim(parents[:, :, None], 1)
    return beam._Beams(beams.photos, torch.cat([earlier, words[:, :, None]], 2), totals), parents


PLAIN = {
    "the output layer's product": ("showtell.model.products.has_onednn", lambda device: False),
    "blockwise top-k": ("showtell.search.beam._extend", plain_extend),
}


def compare(work, program, rounds, *tricks):
    program(0)  # warms up
    seconds = dict.fromkeys([None, *tricks], 0.0)
    for number in range(rounds):
        for trick in seconds:
            with mock.patch(*PLAIN[trick]) if trick else mock.MagicMock():
                started = time.process_time()
                program(number)
                seconds[trick] += time.process_time() - started
    for trick in tricks:
        print(f"{work}, {trick}: saves {1 - seconds[None] / seconds[trick]:.1%}", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run")
    parser.add_argument("--data", default="flickr8k")
    arguments = parser.parse_args()
    captioner, dataset = Captioner.load(arguments.run, "cpu"), open_dataset(arguments.data)
    features = FeatureCache(dataset, captioner.spec).features(dataset.split("val")[:256], torch.device("cpu"), SILENT)
    compare(
        "Search", lambda _: captioner.caption_features(features), 5, "blockwise top-k", "the output layer's product"
    )


if __name__ == "__main__":
    main()
