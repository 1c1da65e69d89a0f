"""The LSTM decoder. Both papers' models, and the default one, are settings of it.

Shapes: N photos, B beams, L layers, H hidden size.
"""

from dataclasses import dataclass

from torch import Tensor, nn

from showtell.model import lstm_cell
from showtell.model.products import Linear, linear
from showtell.model.word_decoder import WordDecoder, WordState, selected_beams


@dataclass(frozen=True)
class LSTMState:
    hidden: Tensor  # (L, N, B, H)
    memory: Tensor  # (L, N, B, H)
    word_gates: lstm_cell.WordGates

    def select(self, photos: Tensor, beams: Tensor) -> "LSTMState":
        hidden, memory = (selected_beams(part, 1, photos, beams) for part in (self.hidden, self.memory))
        return LSTMState(hidden, memory, self.word_gates)


class LSTMDecoder(WordDecoder[LSTMState]):
    def _add_core(self) -> None:
        settings, size, hidden = self.settings, self.settings.embedding_size, self.settings.hidden_size
        between_layers = settings.dropout if settings.layers > 1 else 0
        self.lstm = nn.LSTM(size, hidden, settings.layers, batch_first=True, dropout=between_layers)
        if "first_state" in settings.image_input:
            is_state = settings.pca and size == hidden
            self.first_state = nn.Identity() if is_state else nn.Sequential(Linear(size, hidden), nn.Tanh())
        if "first_input" in settings.image_input:  # the image lasts only as long as the memory cell keeps it
            nn.init.ones_(self.lstm.get_parameter("bias_hh_l0")[hidden : 2 * hidden])

    def _start_core(self, image: Tensor, cells: Tensor) -> LSTMState:
        hidden = memory = image.new_zeros(self.settings.layers, len(image), self.settings.hidden_size)
        if "first_state" in self.settings.image_input:
            hidden = self.first_state(image).expand_as(memory).contiguous()
        if "first_input" in self.settings.image_input:
            _, (hidden, memory) = self.lstm(image[:, None], (hidden, memory))
        word_gates = lstm_cell.WordGates(self.lstm, self.embedding, self.word_scale)
        return LSTMState(hidden[:, :, None], memory[:, :, None], word_gates)

    def _step_core(self, state: WordState[LSTMState], words: Tensor) -> tuple[Tensor, LSTMState]:
        core = state.core
        gates = core.word_gates(words)
        if "every_step" in self.settings.image_input:
            gates += linear(state.image, self.lstm.get_parameter("weight_ih_l0"))[:, None]
        hidden, memory = lstm_cell.advance(self.lstm, gates, core.hidden, core.memory)
        return hidden[-1], LSTMState(hidden, memory, core.word_gates)

    def _read_core(self, core: LSTMState, inputs: Tensor) -> Tensor:
        return self.lstm(inputs, (core.hidden[:, :, 0], core.memory[:, :, 0]))[0].contiguous()
