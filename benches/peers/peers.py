"""Time PyTorch and CuPy on the views that the Rust program names.

Arguments: the seconds to idle before a sample and to run each peer, the calls joined by commas,
the path of the C interface or nothing, then each view as JSON.
Prints a line of call, view, peer and median microseconds for each.
"""

import importlib
import json
import os
import statistics
import sys
import time
from collections.abc import Callable, Iterator
from typing import Any

import cupy
import torch

ARENA_BYTES = 1 << 30
TYPES = {1: torch.uint8, 2: torch.int16, 4: torch.int32, 8: torch.int64}

# A way to do a copy. It is given a pageable tensor of the view's shape, and returns the dense side.
Peer = Callable[[Any], Any]


def peers(
    view: Any, on_host: Any, flips: tuple[int, ...], array: Any
) -> dict[str, dict[str, Peer]]:
    """Each peer's way to do each call. PyTorch has no negative strides, so it flips."""
    pinned = view.contiguous().cpu().pin_memory()
    staging = torch.empty_like(on_host, pin_memory=True)
    dense = torch.empty(view.shape, dtype=view.dtype, device="cuda")

    def flipped(tensor: Any) -> Any:
        return tensor.flip(flips) if flips else tensor

    def source() -> Any:
        return flipped(view)

    def read() -> Any:
        host = source().contiguous().to("cpu", non_blocking=True)
        torch.cuda.synchronize()
        return host

    def write(host: Any) -> Any:
        view.copy_(host.cuda(non_blocking=True).flip(flips) if flips else host, non_blocking=True)
        torch.cuda.synchronize()
        return host

    def on_device(_: Any) -> Any:
        result = source().contiguous() if flips else dense.copy_(view)
        torch.cuda.synchronize()
        return result

    def upload(host: Any) -> Any:
        result = flipped(host.cuda(non_blocking=True)).contiguous()
        torch.cuda.synchronize()
        return result

    def plain(_: Any) -> Any:
        return source().cpu()

    def get(_: Any) -> Any:
        return array.get()

    return {
        "read": {"torch tuned": lambda _: read(), "torch": plain, "cupy": get},
        "write_pinned": {"torch tuned": lambda _: write(pinned)},
        "on_device": {"torch": on_device},
        "read_into": {"torch tuned": lambda out: out.copy_(read())},
        "write": {"torch tuned": lambda data: write(data.pin_memory()), "torch": write},
        "to_vec": {"torch": plain, "cupy": get},
        "to_buffer": {
            "torch tuned": lambda _: upload(staging.copy_(on_host)),
            "torch": lambda _: upload(on_host),
        },
    }


def embedded(device: Any, source: Any, read: dict[str, Peer]) -> dict[str, dict[str, Peer]]:
    """Our Python binding on the same memory. A read includes the import and the export."""
    ours = device.wrap(source)
    return {
        "from Python": {"pitchline": lambda _: torch.from_dlpack(device.wrap(source).read())}
        | read,
        "import": {"pitchline": lambda _: device.wrap(source)},
        "export": {"pitchline": lambda _: cupy.from_dlpack(ours)},
    }


def rotation(arena: Any, like: Any) -> Iterator[Any]:
    """Pageable tensors shaped like `like`, from all over the arena."""
    while True:
        for start in range(0, ARENA_BYTES - like.nbytes + 1, -(-like.nbytes // 64) * 64):
            yield arena[start : start + like.nbytes].view(like.dtype).view(like.shape)


def median(peer: Peer, operands: Iterator[Any], idle: float, span: float) -> float:
    """The median time of a warmed-up peer, in microseconds."""
    peer(next(operands))
    samples: list[float] = []
    end = time.perf_counter() + span
    while time.perf_counter() < end or len(samples) < (9 if idle else 3):
        operand = next(operands)
        if idle:
            time.sleep(idle)
        start = time.perf_counter()
        peer(operand)
        samples.append(time.perf_counter() - start)
    return statistics.median(samples) * 1e6


def main() -> None:
    """Verify and time every peer on every view."""
    idle, seconds, calls = float(sys.argv[1]), float(sys.argv[2]), sys.argv[3].split(",")
    device = None
    if sys.argv[4]:
        os.environ["PITCHLINE_LIBRARY"] = sys.argv[4]
        sys.path.append("capi/python")
        device = importlib.import_module("pitchline").Device("cuda:0")
    noise = torch.randint(0, 256, (ARENA_BYTES,), dtype=torch.uint8, device="cuda")
    arena = noise.cpu()
    for name, element, shape, strides, offset, span in map(json.loads, sys.argv[5:]):
        memory = noise[: span * element].clone().view(TYPES[element])
        flips = tuple(axis for axis, stride in enumerate(strides) if stride < 0)
        first = offset + sum((shape[axis] - 1) * strides[axis] for axis in flips)
        view = memory.as_strided(shape, [abs(stride) for stride in strides], first)
        array = cupy.flip(cupy.from_dlpack(view), flips) if flips else cupy.from_dlpack(view)
        operands = rotation(arena, view)
        on_host = memory.cpu().as_strided(view.shape, view.stride(), first)
        ways = peers(view, on_host, flips, array)
        if device:
            ways = embedded(device, array if flips else view, ways["read"])
        times: dict[Peer, float] = {}  # Some peers serve two calls.
        for call in sorted(calls, key=lambda it: "write" in it):  # Writes change the view.
            for who, peer in ways.get(call, {}).items():
                if peer not in times:
                    got = peer(next(operands))
                    if call in ("import", "export"):
                        got = cupy.from_dlpack(got).copy(order="C")
                    got = torch.from_dlpack(got).cuda()
                    if not torch.equal(got, torch.from_dlpack(array.copy(order="C"))):
                        sys.exit(f"{who} gave wrong bytes for {call} of {name}")
                    torch.cuda.synchronize()
                    times[peer] = median(peer, operands, idle, seconds)
                print(call, name, who, times[peer], sep="\t")


if __name__ == "__main__":
    main()
