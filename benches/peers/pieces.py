"""Time PyTorch's way to read scattered pieces: `cat`, then a pinned read."""

import statistics
import timeit
from typing import Any

import torch

COUNT, SIZE = 2048, 4096


def main() -> None:
    """Verify and time it."""
    arena = torch.randint(0, 256, (4 * COUNT, SIZE), dtype=torch.uint8, device="cuda")
    indices = 2 * torch.randperm(2 * COUNT)[:COUNT]
    pieces = [arena[index] for index in indices.tolist()]

    def read() -> Any:
        host = torch.cat(pieces).to("cpu", non_blocking=True)
        torch.cuda.synchronize()
        return host

    assert torch.equal(read(), arena.cpu()[indices].flatten())
    micros = statistics.median(timeit.repeat(read, number=1, repeat=100)) * 1e6
    for call in ("read_blocks", "read_many"):
        print(call, f"{COUNT} x 4 KiB", "torch cat", micros, sep="\t")


if __name__ == "__main__":
    main()
