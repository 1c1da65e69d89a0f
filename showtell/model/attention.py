"""Visual attention. It reads the decoder's hidden states, so a whole caption still runs in one LSTM call.

Shapes: N photos, T steps or beams, G grid cells, H hidden size, E embedding size.
"""

from torch import Tensor, nn

from showtell.model.products import Linear


class Attention(nn.Module):
    def __init__(self, hidden_size: int, size: int) -> None:
        super().__init__()
        self.query = Linear(hidden_size, size)
        self.scale = size**-0.5

    def weights(self, hidden: Tensor, cells: Tensor) -> Tensor:
        """(N, T, H) and (N, G, E) to where each step looks: (N, T, G), summing to 1 over G."""
        return (self.query(hidden) @ cells.transpose(1, 2) * self.scale).softmax(-1)

    def forward(self, hidden: Tensor, cells: Tensor) -> Tensor:
        return self.weights(hidden, cells) @ cells
