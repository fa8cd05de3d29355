"""See et al.'s pointer-generator with coverage in plain PyTorch, as a baseline on a GPU.

The encoder is `nn.LSTM`, which is cuDNN there. The vocabulary's softmax is outside the decoder's loop.
"""

import argparse
import json
import time

import torch
from torch import nn


class PointerGenerator(nn.Module):
    def __init__(self, words: int, E: int, H: int, A: int) -> None:
        super().__init__()
        self.embedding = nn.Embedding(words, E)
        self.encoder = nn.LSTM(E, H, bidirectional=True, batch_first=True)
        self.bridge_hidden, self.bridge_cell = nn.Linear(2 * H, H), nn.Linear(2 * H, H)
        self.decoder = nn.LSTMCell(E + 2 * H, H)
        self.key, self.query = nn.Linear(2 * H, A, bias=False), nn.Linear(H, A)
        self.coverage, self.v = nn.Linear(1, A, bias=False), nn.Linear(A, 1, bias=False)
        self.gate = nn.Linear(3 * H + E, 1)
        self.output = nn.Sequential(nn.Linear(3 * H, H), nn.Linear(H, words))

    def forward(self, source: torch.Tensor, target: torch.Tensor) -> torch.Tensor:
        states, (hidden, cell) = self.encoder(self.embedding(source))
        hidden = self.bridge_hidden(hidden.transpose(0, 1).flatten(1)).relu()
        cell = self.bridge_cell(cell.transpose(0, 1).flatten(1)).relu()
        keys, words = self.key(states), self.embedding(target.roll(1, 1))
        context, coverage = torch.zeros_like(states[:, 0]), torch.zeros_like(source, dtype=torch.float32)
        steps = []
        for word in words.unbind(1):
            hidden, cell = self.decoder(torch.cat([word, context], 1), (hidden, cell))
            scores = self.v((keys + self.query(hidden)[:, None] + self.coverage(coverage[..., None])).tanh())
            attention = scores[..., 0].softmax(1)
            context = (attention[:, None] @ states)[:, 0]
            steps.append((torch.cat([context, hidden], 1), attention, attention.minimum(coverage).sum(1)))
            coverage = coverage + attention
        features, attention, overlap = (torch.stack(column, 1) for column in zip(*steps, strict=True))
        gate = self.gate(torch.cat([features, words], 2))[..., 0].sigmoid()
        generated = self.output(features).log_softmax(2).gather(2, target[..., None])[..., 0].exp()
        copied = (attention * (source[:, None] == target[..., None])).sum(2)
        return (overlap - (gate * generated + (1 - gate) * copied + 1e-12).log()).mean()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("batch", "source", "target", "words", "embedding", "hidden", "attention", "steps"):
        parser.add_argument(name, type=int)
    sizes = parser.parse_args()
    device = "cuda" if torch.cuda.is_available() else "cpu"
    model = PointerGenerator(sizes.words, sizes.embedding, sizes.hidden, sizes.attention).to(device)
    optimizer = torch.optim.Adagrad(model.parameters(), 0.15, initial_accumulator_value=0.1)
    batch = [
        torch.randint(sizes.words, (sizes.batch, length), device=device)
        for length in (sizes.source, sizes.target)
    ]

    def train(steps: int, bfloat16: bool) -> float:
        start = time.perf_counter()
        for _ in range(steps):
            optimizer.zero_grad()
            with torch.autocast(device, torch.bfloat16, enabled=bfloat16):
                loss = model(*batch)
            loss.backward()
            nn.utils.clip_grad_norm_(model.parameters(), 2)
            optimizer.step()
        loss.item()  # Waits for the device.
        return steps * sizes.batch / (time.perf_counter() - start)

    precisions = ("float32", "bfloat16") if device == "cuda" else ("float32",)  # Many CPUs have no such LSTM.
    # The first two steps warm up.
    rates = {name: [train(steps, name == "bfloat16") for steps in (2, sizes.steps)][1] for name in precisions}
    print(json.dumps({"device": device, "examples_per_s": rates}))


if __name__ == "__main__":
    main()
