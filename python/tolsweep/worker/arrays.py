"""Shows a call's memory as the arrays of one library, with their strides and with no copy."""

from __future__ import annotations

import importlib
import os
import sys
from types import ModuleType, SimpleNamespace
from typing import Any, Protocol

from .abi import DTYPES, SIZES, View, memory
from .errors import Refused, describe

_CARD_ALIGNMENT = 16  # bytes, of the widest load that a CUDA kernel makes


class Arrays(Protocol):
    device: str
    version: str

    def wrap(self, view: View) -> Any:
        """An array over the view's memory."""

    def accept(self, name: str, value: Any) -> Any:
        """What a kernel returned for an output, as an array whose computing is finished."""

    def store(self, view: View, array: Any) -> None: ...

    def wait(self) -> None:
        """Returns once the device is idle."""


def require(package: str, purpose: str = "") -> ModuleType:
    try:
        return importlib.import_module(package)
    except Exception as error:
        missing = isinstance(error, ModuleNotFoundError) and error.name == package
        raise Refused(
            f"{sys.executable} cannot import {package}{purpose}; install it there, or set "
            f"TOLSWEEP_PYTHON to an interpreter that has it"
            + ("" if missing else f"\n{describe(error)}")
        ) from None


class NumpyArrays:
    device = "cpu"

    def __init__(self) -> None:
        self._numpy = require("numpy")
        self._dtypes: dict[int, Any] = {}
        self.version = f"numpy {self._numpy.__version__}"
        # The run records a CPU, so it must also say when the user has sent JAX elsewhere.
        if (platforms := os.environ.get("JAX_PLATFORMS", "cpu")) != "cpu":
            self.version += f", JAX_PLATFORMS={platforms}"

    def _dtype(self, code: int) -> Any:
        if code not in self._dtypes:
            name = DTYPES[code]
            home = self._numpy
            if not hasattr(home, name):
                home = require("ml_dtypes", f", which gives numpy its {name}")
            self._dtypes[code] = self._numpy.dtype(getattr(home, name))
        return self._dtypes[code]

    def wrap(self, view: View) -> Any:
        address, dtype, shape, strides, size = view
        steps = [stride * SIZES[dtype] for stride in strides]
        return self._numpy.ndarray(shape, self._dtype(dtype), memory(address, size), 0, steps)

    def accept(self, name: str, value: Any) -> Any:
        array = self._numpy.asarray(value)
        if array.dtype.kind in "OUS":
            raise Refused(f"output {name} is a {type(value).__name__}; expected an array")
        return array

    def store(self, view: View, array: Any) -> None:
        self.wrap(view)[...] = array

    def wait(self) -> None:
        pass


class TorchArrays:
    def __init__(self, device: str) -> None:
        self._torch = torch = require("torch")
        self._dtypes = [getattr(torch, name, None) for name in DTYPES]
        # Its only fp4 is packed in pairs, which strides cannot address, so it gets the codes.
        self._dtypes[DTYPES.index("float4_e2m1fn")] = torch.uint8
        self.device = device
        self.version = f"torch {torch.__version__}"
        if device == "cuda" and not torch.cuda.is_available():
            raise Refused(
                f"the torch {torch.__version__} of {sys.executable} sees no CUDA device; set "
                f"TOLSWEEP_PYTHON to an interpreter with a CUDA build, or use --device cpu"
            )

    def _on_card(self, view: View) -> Any:
        """PyTorch takes a storage to be aligned, and judges a tensor's alignment by its offset."""
        skew = view.address % _CARD_ALIGNMENT
        layout = {"data": (view.address - skew, False), "shape": (view.size + skew,)}
        exported = SimpleNamespace(
            __cuda_array_interface__={**layout, "typestr": "|u1", "version": 2}
        )
        flat = self._torch.as_tensor(exported).view(self._dtypes[view.dtype])
        return flat.as_strided_(view.shape, view.strides, skew // SIZES[view.dtype])

    def wrap(self, view: View) -> Any:
        address, dtype, shape, strides, size = view
        if size == 0:
            return self._torch.empty(shape, dtype=self._dtypes[dtype], device=self.device)
        if self.device == "cuda":
            return self._on_card(view)
        flat = self._torch.frombuffer(memory(address, size), dtype=self._dtypes[dtype])
        # In place, so that the tensor is nobody's view, and autograd may take it as a leaf.
        return flat.as_strided_(shape, strides)

    def accept(self, name: str, value: Any) -> Any:
        if not isinstance(value, self._torch.Tensor):
            raise Refused(f"output {name} is a {type(value).__name__}; expected a torch.Tensor")
        return value.detach() if value.requires_grad else value

    def store(self, view: View, array: Any) -> None:
        self.wrap(view).copy_(array)

    def wait(self) -> None:
        if self.device == "cuda":
            self._torch.cuda.synchronize()
