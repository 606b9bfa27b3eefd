"""Inside a PyTorch process. It needs a GPU, PyTorch and CuPy."""

import ctypes
import os
import subprocess
import sys
import textwrap
import threading

import cupy
import numpy as np
import pitchline
import pytest
import torch

VIEWS = {
    "permuted": lambda t: t.permute(2, 0, 1),
    "sliced": lambda t: t[3:, ::2, 5:200],
    "expanded": lambda t: t[:, 7:8].expand(-1, 40, -1),
}


def context():
    current = ctypes.c_void_p()
    assert ctypes.CDLL("libcuda.so.1").cuCtxGetCurrent(ctypes.byref(current)) == 0
    return current.value


def use_a_device():
    device, array = pitchline.Device("cuda:0"), np.arange(1 << 22).reshape(-1, 64).T
    there = device.wrap(array).to(device)
    assert np.array_equal(np.from_dlpack(device.wrap(there).read()), array)


def in_a_new_process(script):
    script = f"from test_torch import *\n{textwrap.dedent(script)}"
    paths = os.pathsep.join(sys.path)
    done = subprocess.run(
        [sys.executable, "-c", script],
        env=os.environ | {"PYTHONPATH": paths},
        capture_output=True,
        timeout=120,
        check=False,
    )
    assert (done.returncode, done.stderr.decode()) == (0, "")


@pytest.mark.parametrize("dtype", [torch.uint8, torch.bfloat16, torch.float32, torch.int64])
@pytest.mark.parametrize("view", VIEWS)
def test_a_tensor_just_written_on_a_side_stream(view, dtype):
    device, side = pitchline.Device("cuda:0"), torch.cuda.Stream()
    tensor = torch.zeros(64, 128, 256, dtype=dtype, device="cuda")
    noise = torch.randint(1, 100, tensor.shape, device="cuda").to(dtype)
    device.wrap(VIEWS[view](tensor)).read()  # Compiling and allocating would outlast the sleep.
    torch.cuda.synchronize()
    with torch.cuda.stream(side):
        torch.cuda._sleep(50_000_000)
        part = VIEWS[view](tensor.copy_(noise))
        assert torch.equal(torch.from_dlpack(device.wrap(part).read()), part.cpu())


def test_our_buffers_are_shared_with_no_copy():
    device, array = pitchline.Device("cuda:0"), np.arange(1 << 20, dtype="float32")
    ours = device.wrap(array).to(device)
    tensor, other = torch.from_dlpack(ours), cupy.from_dlpack(ours)
    assert tensor.data_ptr() == other.data.ptr == ours.address
    torch.cuda._sleep(50_000_000)
    tensor += 1
    assert np.array_equal(np.from_dlpack(ours.read()), array + 1)
    del ours
    assert np.array_equal(other.get(), array + 1)
    assert np.array_equal(np.from_dlpack(device.wrap(other[::-1]).read()), array[::-1] + 1)


def test_a_read_outlasts_its_upload():
    device, ones = pitchline.Device("cuda:0"), torch.ones(1 << 20, device="cuda")
    host, zeros = torch.from_dlpack(device.wrap(ones).read()), device.wrap(np.zeros(1 << 20, "f4"))
    zeros.to(device)
    torch.cuda._sleep(200_000_000)
    again = host.cuda(non_blocking=True)
    del host
    zeros.to(device).read()
    assert torch.equal(again, ones)


def test_we_write_into_a_tensor():
    device, tensor = pitchline.Device("cuda:0"), torch.zeros(300, 400, device="cuda")
    source = torch.rand(200, 300).pin_memory()
    device.wrap(tensor.T[::2]).copy_from(device.wrap(source))
    assert torch.equal(tensor.T[::2].cpu(), source)
    assert not tensor[:, 1::2].any()


def test_the_device_and_the_context_stay():
    torch.zeros(1, device="cuda")
    before = (torch.cuda.current_device(), context())
    use_a_device()
    assert (torch.cuda.current_device(), context()) == before
    seen = []
    thread = threading.Thread(target=lambda: (use_a_device(), seen.append(context())))
    thread.start()
    thread.join()
    assert seen == [None]


def test_another_threads_capture_survives_our_first_use():
    in_a_new_process("""
        total, graph = torch.zeros(9, device="cuda"), torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            total += 1
            thread = threading.Thread(target=use_a_device)
            thread.start()
            thread.join()
            total += 1
        graph.replay()
        assert total.tolist() == [2] * 9
    """)


def test_the_process_exits_with_live_handles():
    in_a_new_process("""
        device = pitchline.Device("cuda:0")
        theirs = device.wrap(torch.rand(2000, 2000, device="cuda").T)
        ours, host = theirs.to(device), np.from_dlpack(theirs.read())
        tensor, array, capsule = torch.from_dlpack(ours), cupy.from_dlpack(ours), ours.__dlpack__()
        again = torch.from_dlpack(device.wrap(cupy.ones(9)))
        torch.cuda._sleep(200_000_000)
        torch.from_dlpack(device.wrap(tensor + 1))  # Its deleter is still to come.
    """)
