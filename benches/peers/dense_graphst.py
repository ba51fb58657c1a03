"""Times GraphST's formulas on dense matrices: dense_graphst.py cpu|cuda|metal SPOTS.

The spot count is halved until the matrices fit in memory. Their values do not affect the time.
"""

import json
import sys
import time

import torch
from torch.nn.functional import normalize, softplus

GENE_COUNT, LATENT_SIZE, EPOCH_COUNT = 3000, 64, 10


def time_epoch(spot_count: int, device: str) -> float:
    x = torch.rand(spot_count, GENE_COUNT, device=device)
    graph, readout = (torch.eye(spot_count, device=device) for _ in range(2))
    shapes = [
        (GENE_COUNT, LATENT_SIZE),
        (LATENT_SIZE, GENE_COUNT),
        (LATENT_SIZE, LATENT_SIZE),
        (1, 1),
    ]
    weights = [(0.02 * torch.randn(shape, device=device)).requires_grad_() for shape in shapes]
    encoder, decoder, discriminator, bias = weights
    adam = torch.optim.Adam(weights, lr=1e-3)

    def run_epoch() -> float:
        latent = graph @ (x @ encoder)
        shuffled = graph @ (x[torch.randperm(spot_count, device=device)] @ encoder)
        loss = 10 * (x - graph @ (latent @ decoder)).square().mean()
        for positive, negative in [
            (latent.relu(), shuffled.relu()),
            (shuffled.relu(), latent.relu()),
        ]:
            summary = normalize(readout @ positive).sigmoid() @ discriminator
            positive_scores, negative_scores = (
                (rows * summary).sum(1) + bias for rows in (positive, negative)
            )
            loss = loss + (softplus(-positive_scores) + softplus(negative_scores)).mean() / 2
        adam.zero_grad()
        loss.backward()
        adam.step()
        # Reading a weight synchronises the device.
        return float(bias.detach())

    run_epoch()
    start_time = time.perf_counter()
    for _ in range(EPOCH_COUNT):
        run_epoch()
    return (time.perf_counter() - start_time) / EPOCH_COUNT


def main() -> None:
    device, spot_count = sys.argv[1].replace("metal", "mps"), int(sys.argv[2])
    while True:
        try:
            seconds = time_epoch(spot_count, device)
        except RuntimeError as error:
            if "memory" not in str(error) and "buffer size" not in str(error):
                raise
            spot_count //= 2
        else:
            print(json.dumps({"spots": spot_count, "seconds_per_epoch": seconds}))
            return


if __name__ == "__main__":
    main()
