"""The decoder one word at a time, for searching and sampling.

nn.LSTM is slow for single steps on a CPU, so the cell is written out. A word's share of its gates is computed
only the first time that the word occurs.

Shapes: N photos, B beams, H hidden size, V words.
"""

import torch
from torch import Tensor, nn

from showtell.model.decoder import Decoder, DecoderState


class Stepper:
    """Valid while the decoder's weights stay as they are."""

    def __init__(self, decoder: Decoder) -> None:
        self.decoder = decoder
        self._layers = decoder.lstm.all_weights  # for each: input weights, hidden weights, and a bias for either
        words = decoder.embedding.num_embeddings
        self._word_gates = torch.empty(words, 4 * decoder.settings.hidden_size, device=decoder.device)
        self._known = torch.zeros(words, dtype=torch.bool, device=decoder.device)

    @torch.no_grad()
    def step(self, words: Tensor, state: DecoderState) -> tuple[Tensor, DecoderState]:
        """After each beam's last word (N, B), the log-probabilities of the next (N, B, V)."""
        hidden, memory = torch.empty_like(state.hidden), torch.empty_like(state.memory)
        for layer, (inward, recurrent, first_bias, second_bias) in enumerate(self._layers):
            if layer == 0:
                gates = self._first_gates(words, state.image)
            else:
                gates = nn.functional.linear(hidden[layer - 1], inward, first_bias + second_bias)
            gates.flatten(0, 1).addmm_(state.hidden[layer].flatten(0, 1), recurrent.T)
            hidden[layer], memory[layer] = _cell(gates, state.memory[layer])
        said = torch.cat([state.said, words[:, :, None]], 2)
        logits = self.decoder.logits(self.decoder.see(hidden[-1], state), said)
        return torch.log_softmax(logits, -1, out=logits), DecoderState(state.image, state.cells, hidden, memory, said)

    def _first_gates(self, words: Tensor, image: Tensor) -> Tensor:
        """The inputs' share (N, B, 4H) of the first layer's gates."""
        inward, _, first_bias, second_bias = self._layers[0]
        if len(new := words[~self._known[words]].unique()):
            vectors = self.decoder.embedding(new) * self.decoder.word_scale
            self._word_gates[new] = nn.functional.linear(vectors, inward, first_bias + second_bias)
            self._known[new] = True
        gates = nn.functional.embedding(words, self._word_gates)
        return gates.add_((image @ inward.T)[:, None]) if "every_step" in self.decoder.settings.image_input else gates


def _cell(gates: Tensor, memory: Tensor) -> tuple[Tensor, Tensor]:
    """The new output and memory. tanh(x) is 2 sigmoid(2x) - 1, and torch's sigmoid is the faster of the two."""
    admit, keep, news, show = gates.chunk(4, -1)
    news.mul_(2)
    gates.sigmoid_()
    memory = (memory * keep).addcmul_(admit, news, value=2).sub_(admit)
    return (2 * memory).sigmoid_().mul_(2).sub_(1).mul_(show), memory
