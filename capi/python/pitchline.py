"""A small ctypes binding, for exchanging arrays through DLPack.

`PITCHLINE_LIBRARY` is the path of the shared library, unless the system's search finds that.

Each use of a GPU's tensor follows the work on the default streams. After work on another, such as a
PyTorch side stream, wrap the tensor again with that stream current. A tensor serves one thread at a
time.

>>> device = Device()
>>> array = numpy.from_dlpack(device.wrap(tensor).read())
"""

import atexit
import ctypes
import os
from ctypes import POINTER, byref, c_char_p, c_int, c_size_t, c_ssize_t, c_void_p, py_object
from typing import Any

CPU, CUDA = 1, 2  # DLPack's device types
LEGACY_STREAM, NO_STREAM = 1, -1


class Error(RuntimeError):
    """A failed call. `status` is its `PitchlineStatus`."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


class _Tensor(ctypes.Structure):
    """A `PitchlineTensor`, which starts with its `PitchlineView`."""

    _fields_ = (
        ("buffer", c_void_p),
        ("host", c_void_p),
        ("element_size", c_size_t),
        ("rank", c_size_t),
        ("shape", POINTER(c_size_t)),
        ("strides", POINTER(c_ssize_t)),
        ("offset", c_size_t),
        ("dtype", c_char_p),
    )


class _Owner(ctypes.Structure):
    _fields_ = (("release", c_void_p), ("context", c_void_p))


class _Info(ctypes.Structure):
    _fields_ = (
        ("ordinal", c_int),
        ("total_memory", c_size_t),
        ("name", c_char_p),
        ("fallback_reason", c_char_p),
    )


_lib = ctypes.CDLL(os.environ.get("PITCHLINE_LIBRARY", "libpitchline.so"))
_lib.pitchline_last_error.restype = c_char_p
_lib.pitchline_buffer_address.restype = c_void_p
_free_buffer = _lib.pitchline_buffer_free
# Deleters need the interpreter, so none may be left for later.
atexit.register(_lib.pitchline_shutdown_for_exit)


def _check(status: int) -> None:
    if status:
        raise Error(status, _lib.pitchline_last_error().decode())


def _python(name: str, result: Any, *arguments: Any) -> Any:
    """A function of Python's C API, whose prototype is not shared with other modules."""
    return ctypes.PYFUNCTYPE(result, *arguments)((name, ctypes.pythonapi))


_new_capsule = _python("PyCapsule_New", py_object, c_void_p, c_char_p, c_void_p)
_is_capsule = _python("PyCapsule_IsValid", c_int, c_void_p, c_char_p)
_capsule_pointer = _python("PyCapsule_GetPointer", c_void_p, c_void_p, c_char_p)
_rename_capsule = _python("PyCapsule_SetName", c_int, py_object, c_char_p)
_lib.pitchline_capsule_setup(_is_capsule, _capsule_pointer)


class _Form:
    """Versioned or legacy tensors."""

    def __init__(self, name: bytes, suffix: str) -> None:
        self.name, self.used_name = name, b"used_" + name
        self.take = _lib[f"pitchline_dlpack_import{suffix}"]
        self.share = _lib[f"pitchline_dlpack_export{suffix}"]
        # Capsules point into it, and may outlive this module.
        _python("Py_IncRef", None, py_object)(self)


_VERSIONED = _Form(b"dltensor_versioned", "")
_LEGACY = _Form(b"dltensor", "_legacy")


class _Handle:
    """Frees a pointer once, also while the interpreter ends."""

    def __init__(self, pointer: int | None, free: Any) -> None:
        self._as_parameter_, self._free = c_void_p(pointer), free

    def __del__(self) -> None:
        self._free(self._as_parameter_)


def _new(make: Any, free: Any, *arguments: Any) -> _Handle:
    """Calls a function whose last parameter is the place for a handle."""
    handle = _Handle(None, free)
    _check(make(*arguments, byref(handle._as_parameter_)))
    return handle


class Tensor:
    """A view of a buffer. Any library's `from_dlpack` takes it with no copy."""

    def __init__(self, buffer: _Handle, raw: _Tensor, gpu: "Device | None") -> None:
        self._buffer, self._raw, self._gpu = buffer, raw, gpu

    @property
    def address(self) -> int:
        """That of its buffer, on its device."""
        return int(_lib.pitchline_buffer_address(self._buffer) or 0)

    def read(self) -> "Tensor":
        """A dense copy in pinned host memory."""
        return self._dense(_new(_lib.pitchline_read, _free_buffer, self._view()), None)

    def to(self, device: "Device") -> "Tensor":
        """A dense copy on a device."""
        buffer = _new(_lib.pitchline_upload, _free_buffer, device.handle, self._view())
        return self._dense(buffer, device if device.ordinal >= 0 else None)

    def copy_from(self, source: "Tensor") -> None:
        """Copy the elements of `source` here."""
        _check(_lib.pitchline_copy(self._view(), source._view()))

    def _view(self) -> Any:
        """For a use that follows what other libraries have queued."""
        if self._gpu:
            _check(_lib.pitchline_stream_join(self._gpu.legacy_stream, self._buffer))
        return byref(self._raw)

    def _dense(self, buffer: _Handle, gpu: "Device | None") -> "Tensor":
        like, pointer = self._raw, buffer._as_parameter_
        shape = (c_size_t * like.rank)(*like.shape[: like.rank])
        raw = _Tensor(pointer, None, like.element_size, like.rank, shape, None, 0, like.dtype)
        return Tensor(buffer, raw, gpu)

    def __dlpack_device__(self) -> tuple[int, int]:
        return (CUDA, self._gpu.ordinal) if self._gpu else (CPU, 0)

    def __dlpack__(
        self,
        *,
        stream: int | None = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> Any:
        if copy or (dl_device and tuple(dl_device) != self.__dlpack_device__()):
            raise BufferError("a tensor is shared where it is; use read() or to() for a copy")
        form, managed = _VERSIONED if max_version and max_version[0] else _LEGACY, c_void_p()
        number = c_ssize_t(LEGACY_STREAM if stream is None else stream)
        _check(form.share(self._view(), self._raw.dtype, number, byref(managed)))
        return _new_capsule(managed, form.name, _lib.pitchline_capsule_destroy)


class Device:
    """`cpu`, `cuda:N` and so on. By default, the first usable GPU or else the CPU."""

    def __init__(self, name: str | None = None) -> None:
        make, info = _lib.pitchline_device_open, _Info()
        self.handle = _new(make, _lib.pitchline_device_free, name and name.encode(), None)
        _check(_lib.pitchline_device_info(self.handle, byref(info)))
        self.ordinal: int = info.ordinal
        if self.ordinal >= 0:
            make, free = _lib.pitchline_stream_adopt, _lib.pitchline_stream_free
            self.legacy_stream = _new(make, free, self.handle, None, _Owner())

    def wrap(self, array: Any) -> Tensor:
        """Any library's array, on this device or on the host, with no copy.

        Our uses follow the work that its library has queued so far.
        """
        on_host = array.__dlpack_device__()[0] in (CPU, 3)  # 3 is pinned memory.
        stream = None if on_host else LEGACY_STREAM
        try:
            capsule = array.__dlpack__(stream=stream, max_version=(1, 0))
        except TypeError:  # The protocol's way to find an older producer.
            capsule = array.__dlpack__(stream=stream)
        form = _VERSIONED if _is_capsule(id(capsule), _VERSIONED.name) else _LEGACY
        managed, raw = c_void_p(_capsule_pointer(id(capsule), form.name)), _Tensor()
        _rename_capsule(capsule, form.used_name)
        _check(form.take(self.handle, managed, c_ssize_t(NO_STREAM), byref(raw)))
        return Tensor(_Handle(raw.buffer, _free_buffer), raw, None if on_host else self)
