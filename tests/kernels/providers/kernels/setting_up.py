"""Kernels whose library takes a second to set them up, on their first call."""

import os
import time


def environment(x):
    names = ("JAX_PLATFORMS", "XLA_PYTHON_CLIENT_PREALLOCATE")
    raise RuntimeError(" ".join(os.environ[name] for name in names))


def in_jax(x):
    import jax
    from jax._src import compiler

    compile_quickly = compiler.backend_compile_and_load

    def compile_slowly(*arguments, **keywords):
        time.sleep(1)
        return compile_quickly(*arguments, **keywords)

    compiler.backend_compile_and_load = compile_slowly
    return jax.jit(lambda x: x.sum(-1))(x)


def in_triton(x):
    """With no card, Triton's real autotuner, driver and loader get slow parts to work on."""
    import importlib
    from unittest import mock

    import triton

    def slowly(*_, **__):
        time.sleep(1)
        return mock.MagicMock()

    def bench(*_, **__):
        time.sleep(0.5)
        return [1.0] * 3

    configs = [triton.Config({}, num_warps=warps) for warps in (1, 2)]
    triton.autotune(configs, key=[], do_bench=bench)(mock.Mock(arg_names=[], fn=bench)).run()

    drivers = importlib.import_module("triton.runtime.driver")
    with mock.patch.object(
        drivers, "backends", {"only": mock.Mock(driver=mock.Mock(side_effect=slowly))}
    ):
        active = drivers.driver.active
    active.launcher_cls.side_effect = slowly
    active.utils.get_device_properties.return_value = {"max_shared_mem": 1}
    active.utils.load_binary.return_value = ("module", "function", 0, 0, 1024)
    metadata = mock.Mock(shared=0, tmem_size=None, num_warps=1, warp_size=32)
    triton.compiler.CompiledKernel._init_handles(mock.Mock(module=None, metadata=metadata))
    return x.sum(-1)
