"""The LSTM one word at a time, for searching and sampling. nn.LSTM is slow for single steps on a CPU.

Shapes: N photos, B beams, L layers, E embedding size, H hidden size, V words.
"""

import torch
from torch import Tensor, nn

from showtell.model.products import linear


class WordGates:
    """Each word's share of the first layer's gates, computed the first time that the word occurs."""

    def __init__(self, lstm: nn.LSTM, embedding: nn.Embedding, scale: float) -> None:
        self._lstm, self._embedding, self._scale = lstm, embedding, scale
        self._gates = self._known = torch.empty(0)  # teacher forcing never needs them

    def __call__(self, words: Tensor) -> Tensor:
        """(N, B) to (N, B, 4H)."""
        inward, _, first_bias, second_bias = self._lstm.all_weights[0]
        if not len(self._known):
            self._gates = inward.new_empty(self._embedding.num_embeddings, len(inward))
            self._known = inward.new_zeros(len(self._gates), dtype=torch.bool)
        if len(new := words[~self._known[words]].unique()):
            vectors = self._embedding(new) * self._scale
            self._gates[new] = linear(vectors, inward, first_bias + second_bias).to(self._gates.dtype)
            self._known[new] = True
        return nn.functional.embedding(words, self._gates)


def advance(lstm: nn.LSTM, gates: Tensor, hidden: Tensor, memory: Tensor) -> tuple[Tensor, Tensor]:
    """The next `hidden` and `memory` (L, N, B, H), from the inputs' share (N, B, 4H) of the first layer's gates."""
    new_hidden, new_memory = torch.empty_like(hidden), torch.empty_like(memory)
    for layer, (inward, recurrent, first_bias, second_bias) in enumerate(lstm.all_weights):
        if layer:
            gates = linear(new_hidden[layer - 1], inward, first_bias + second_bias)
        gates += linear(hidden[layer], recurrent)
        new_hidden[layer], new_memory[layer] = _cell(gates, memory[layer])
    return new_hidden, new_memory


def _cell(gates: Tensor, memory: Tensor) -> tuple[Tensor, Tensor]:
    """The new output and memory. tanh(x) is 2 sigmoid(2x) - 1, and torch's sigmoid is the faster of the two."""
    input_gate, forget_gate, candidate, output_gate = gates.chunk(4, -1)
    candidate.mul_(2)
    gates.sigmoid_()
    memory = (memory * forget_gate).addcmul_(input_gate, candidate, value=2).sub_(input_gate)
    return (2 * memory).sigmoid_().mul_(2).sub_(1).mul_(output_gate), memory
