"""The fast paths give what the benchmarks' plain PyTorch gives."""

import pytest
import torch

from showtell.model.decoder import Decoder
from showtell.model.decoding import Decoding
from showtell.model.features import Features
from showtell.model.search import SearchOptions
from showtell.settings import Settings
from showtell.text import END, PAD
from showtell.training.objectives import Objective
from tests.benchmarks import plain


def model(words):
    torch.manual_seed(words)
    decoder = Decoder(Settings(embedding_size=16, hidden_size=24, grid=2), words, 10, 6).eval()
    decoder.bias.data[END] = 2
    return decoder, Features(torch.randn(12, 10), torch.randn(12, 4, 6))


@pytest.mark.parametrize("words", [30, 64, 65, 700])
@pytest.mark.parametrize("beam", [1, 5])
def test_the_batched_search_finds_the_plain_ones_captions(words, beam):
    (decoder, features), options = model(words), SearchOptions(beam, 12, 0.7, 2)
    found = [own[0].words for own in Decoding(decoder, options).candidates(features)]
    assert found == [plain.beam_search(decoder, features[[row]], options) for row in range(12)]
    assert len(set(found)) > 1


def test_the_loss_and_its_gradients_are_the_plain_ones():
    decoder, features = model(30)
    lengths = torch.randint(1, 9, (12, 1))
    targets = torch.randint(4, 12, (12, 8)).where(torch.arange(8) < lengths, PAD)
    ours = Objective(decoder, None, lengths.float().mean().item())(features, targets, torch.arange(12), 0)[0]
    theirs = plain.loss(decoder, features, targets)
    torch.testing.assert_close(ours, theirs)
    torch.testing.assert_close(*(torch.autograd.grad(loss, list(decoder.parameters())) for loss in (ours, theirs)))
