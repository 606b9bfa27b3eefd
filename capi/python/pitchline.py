"""A small ctypes binding, for exchanging arrays through DLPack.

`PITCHLINE_LIBRARY` is the path of the shared library, unless the system's search finds that.

>>> device = Device()
>>> array = numpy.from_dlpack(device.wrap(tensor).read())
"""

import atexit
import ctypes
import os
from ctypes import POINTER, byref, c_char_p, c_int, c_size_t, c_ssize_t, c_void_p, py_object
from typing import Any

CPU, CUDA = 1, 2  # DLPack's device types
LEGACY_STREAM = 1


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
# Deleters need the interpreter, so none may be left for later.
atexit.register(_lib.pitchline_shutdown)


def _check(status: int) -> None:
    if status:
        raise Error(status, _lib.pitchline_last_error().decode())


def _python(name: str, result: Any, *arguments: Any) -> Any:
    """A function of Python's C API, whose prototype is not shared with other modules."""
    return ctypes.PYFUNCTYPE(result, *arguments)((name, ctypes.pythonapi))


_Destructor = ctypes.PYFUNCTYPE(None, c_void_p)
_new_capsule = _python("PyCapsule_New", py_object, c_void_p, c_char_p, _Destructor)
_is_capsule = _python("PyCapsule_IsValid", c_int, c_void_p, c_char_p)
_capsule_pointer = _python("PyCapsule_GetPointer", c_void_p, c_void_p, c_char_p)
_rename_capsule = _python("PyCapsule_SetName", c_int, py_object, c_char_p)


class _Form:
    """Versioned or legacy tensors."""

    def __init__(self, name: bytes, suffix: str, deleter_offset: int) -> None:
        self.name, self.used_name = name, b"used_" + name
        self.take = _lib[f"pitchline_dlpack_import{suffix}"]
        self.share = _lib[f"pitchline_dlpack_export{suffix}"]

        def destroy(capsule: int) -> None:
            if _is_capsule(capsule, name):  # Nobody has taken it.
                tensor = _capsule_pointer(capsule, name)
                _Destructor.from_address(tensor + deleter_offset)(tensor)

        self.destructor = _Destructor(destroy)
        # Capsules point into it, and may outlive this module.
        _python("Py_IncRef", None, py_object)(self)


_VERSIONED = _Form(b"dltensor_versioned", "", 16)
_LEGACY = _Form(b"dltensor", "_legacy", 56)


class Tensor:
    """A view of a buffer. Any library's `from_dlpack` takes it with no copy."""

    def __init__(self, raw: _Tensor, home: tuple[int, int]) -> None:
        self._raw, self._home, self._free = raw, home, _lib.pitchline_buffer_free

    def __del__(self, pointer: Any = c_void_p) -> None:
        self._free(pointer(self._raw.buffer))

    @property
    def address(self) -> int:
        """That of its buffer, on its device."""
        return int(_lib.pitchline_buffer_address(c_void_p(self._raw.buffer)) or 0)

    def read(self) -> "Tensor":
        """A dense copy in pinned host memory."""
        buffer = c_void_p()
        _check(_lib.pitchline_read(byref(self._raw), byref(buffer)))
        return self._dense(buffer, (CPU, 0))

    def to(self, device: "Device") -> "Tensor":
        """A dense copy on a device."""
        buffer = c_void_p()
        _check(_lib.pitchline_upload(device.handle, byref(self._raw), byref(buffer)))
        return self._dense(buffer, device.home)

    def copy_from(self, source: "Tensor") -> None:
        """Copy the elements of `source` here."""
        _check(_lib.pitchline_copy(byref(self._raw), byref(source._raw)))

    def _dense(self, buffer: c_void_p, home: tuple[int, int]) -> "Tensor":
        like = self._raw
        shape = (c_size_t * like.rank)(*like.shape[: like.rank])
        raw = _Tensor(buffer, None, like.element_size, like.rank, shape, None, 0, like.dtype)
        return Tensor(raw, home)

    def __dlpack_device__(self) -> tuple[int, int]:
        return self._home

    def __dlpack__(
        self,
        *,
        stream: int | None = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> Any:
        if copy or tuple(dl_device or self._home) != self._home:
            raise BufferError("a tensor is shared where it is; use read() or to() for a copy")
        form, managed = _VERSIONED if max_version and max_version[0] else _LEGACY, c_void_p()
        number = c_ssize_t(LEGACY_STREAM if stream is None else stream)
        _check(form.share(byref(self._raw), self._raw.dtype, number, byref(managed)))
        return _new_capsule(managed, form.name, form.destructor)


class Device:
    """`cpu`, `cuda:N` and so on. By default, the first usable GPU or else the CPU."""

    def __init__(self, name: str | None = None) -> None:
        self.handle, self._free, info = c_void_p(), _lib.pitchline_device_free, _Info()
        _check(_lib.pitchline_device_open(name and name.encode(), None, byref(self.handle)))
        _check(_lib.pitchline_device_info(self.handle, byref(info)))
        self.home: tuple[int, int] = (CPU, 0) if info.ordinal < 0 else (CUDA, info.ordinal)

    def __del__(self) -> None:
        self._free(self.handle)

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
        _check(form.take(self.handle, managed, c_ssize_t(stream or -1), byref(raw)))
        return Tensor(raw, (CPU, 0) if on_host else self.home)
