"""Exchanges with NumPy, on the device that `PITCHLINE_DEVICE` names."""

import copy
import gc
import os
import weakref

import numpy as np
import pitchline
import pytest

DEVICE = pitchline.Device(os.environ["PITCHLINE_DEVICE"])
VIEWS = {
    "dense": lambda a: a,
    "permuted": lambda a: a.transpose(2, 0, 1),
    "sliced": lambda a: a[1:, ::2, 3:6],
    "reversed": lambda a: a[::-1, :, ::-2],
    "broadcast": lambda a: np.broadcast_to(a[:, :1], a.shape),
    "scalar": lambda a: a[1, 2, 3, ...],
    "empty": lambda a: a[:, :0],
}


def cube(dtype="int32"):
    return np.arange(4 * 5 * 70).reshape(4, 5, 70).astype(dtype)


@pytest.mark.parametrize("dtype", ["bool", "uint8", "float16", "int32", "float64", "complex128"])
@pytest.mark.parametrize("view", VIEWS)
def test_a_view_goes_there_and_back(view, dtype):
    array = VIEWS[view](cube(dtype))
    back = np.from_dlpack(DEVICE.wrap(array).to(DEVICE).read())
    np.testing.assert_array_equal(back, array, strict=True)


@pytest.mark.parametrize("view", VIEWS)
def test_a_view_is_shared_with_its_strides(view):
    array = VIEWS[view](cube())
    shared = np.from_dlpack(DEVICE.wrap(array))
    np.testing.assert_array_equal(shared, array, strict=True)
    assert array.size == 0 or np.shares_memory(shared, array)
    assert shared.flags.writeable == array.flags.writeable


def test_a_strided_destination_keeps_its_gaps():
    out, expected = np.zeros((4, 10, 70), "int32"), np.zeros((4, 10, 70), "int32")
    DEVICE.wrap(out[:, ::-2]).copy_from(DEVICE.wrap(cube()).to(DEVICE))
    expected[:, ::-2] = cube()
    np.testing.assert_array_equal(out, expected)


def test_a_read_only_array_is_not_written():
    array = cube()
    array.flags.writeable = False
    with pytest.raises(pitchline.Error, match="read-only"):
        DEVICE.wrap(array).copy_from(DEVICE.wrap(cube() + 1))
    np.testing.assert_array_equal(array, cube())


@pytest.mark.parametrize("version", [None, (1, 0)])
def test_an_array_lives_as_long_as_its_last_user(version):
    array = cube()
    alive, capsule = weakref.ref(array), DEVICE.wrap(array).__dlpack__(max_version=version)
    del array
    gc.collect()
    assert alive() is not None
    del capsule
    assert alive() is None


def test_an_older_producer_is_understood():
    class Old:
        def __dlpack_device__(self):
            return (1, 0)

        def __dlpack__(self, stream):
            return cube().T.__dlpack__()

    np.testing.assert_array_equal(np.from_dlpack(DEVICE.wrap(Old()).read()), cube().T)


def test_a_capsule_may_die_in_an_exception():
    array = cube()
    alive, tensor = weakref.ref(array), DEVICE.wrap(array)
    with pytest.raises(TypeError):
        int(tensor.__dlpack__())
    del array, tensor
    assert alive() is None


def test_copies_of_a_handle_share_it():
    tensor = DEVICE.wrap(cube()).to(copy.copy(DEVICE))
    other = copy.copy(tensor)
    del tensor
    np.testing.assert_array_equal(np.from_dlpack(other.read()), cube())
