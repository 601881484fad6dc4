"""Importing this gives PyTorch a stand-in card. It builds hooks.cc in the working folder."""

import ctypes
import importlib.util
import os
import subprocess
import sys
from pathlib import Path


def load_hooks():
    """PyTorch looks for them only once, so this comes before its import."""
    package = Path(importlib.util.find_spec("torch").origin).parent
    if (package / "lib" / "libtorch_cuda.so").exists():
        sys.exit("this torch is a CUDA build")
    command = [os.environ.get("CXX", "c++"), "-std=c++20", "-shared", "-fPIC", "-o", "hooks.so"]
    command.append(Path(__file__).with_name("hooks.cc"))
    for root in (package, sys.prefix):  # a wheel's, and conda's
        command += [f"-I{root}/include", f"-L{root}/lib", f"-Wl,-rpath,{root}/lib"]
    subprocess.run([*command, "-ltorch_cpu", "-lc10"], check=True)
    ctypes.CDLL("./hooks.so")


load_hooks()
importlib.import_module("device").install(importlib.import_module("cuda_kernels").KERNELS)
