"""Gives a CPU build of PyTorch a device `cuda`, whose tensors hold real values in host memory.

PyTorch's own composite ops and autograd then take their CUDA branches. Each kernel is the CPU's,
after CUDA's rule that its tensors are on one device. Installing it changes the process for good.
"""

import ctypes
from collections import Counter

import torch
from torch.utils._pytree import tree_leaves, tree_map

aten = torch.ops.aten
HOST_KERNELS = torch._C.DispatchKeySet(torch._C.DispatchKey.CPU)
TAKE_SCALARS = ("aten::fill_", "aten::masked_fill_", "aten::_index_put_impl_", "aten::index_fill_")
DLPACK_TYPES = {"cpu": 1, "cuda": 2}

traffic = Counter()  # bytes, by the type of the device that they were copied to

library = torch.library.Library("aten", "IMPL")
capsule_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


def relabelled(tensor, device_type):
    """The same memory, with the same offset and strides, as a tensor of the other device."""
    with torch._C._DisableTorchDispatch(), torch._C.DisableTorchFunction():
        count = tensor.untyped_storage().nbytes() // tensor.itemsize
        whole = aten.as_strided.default.redispatch(HOST_KERNELS, tensor, [count], [1], 0)
        capsule = torch._C._to_dlpack(whole)
        # A DLTensor starts with its address, its device's type, and that device's index.
        place = (ctypes.c_int32 * 2).from_address(capsule_pointer(capsule, b"dltensor") + 8)
        place[:] = DLPACK_TYPES[device_type], 0
        layout = tensor.shape, tensor.stride(), tensor.storage_offset()
        flat = torch._C._from_dlpack(capsule)
        return aten.as_strided.default.redispatch(HOST_KERNELS, flat, *layout)


def to_host(value):
    if isinstance(value, torch.device):
        return torch.device("cpu")
    return relabelled(value, "cpu") if isinstance(value, torch.Tensor) and value.is_cuda else value


def to_card(value):
    return relabelled(value, "cuda") if isinstance(value, torch.Tensor) else value


def may_stay_on_host(op, argument, tensor):
    """Elementwise kernels take a host's scalar, and indexing takes a host's indices."""
    if argument.alias_info and argument.alias_info.is_write:
        return False
    is_elementwise = torch.Tag.pointwise in op.tags or op._schema.name in TAKE_SCALARS
    return (is_elementwise and tensor.dim() == 0) or str(argument.type) == "List[Optional[Tensor]]"


def named(op, args, kwargs):
    arguments = op._schema.arguments
    return [
        *zip(arguments, args),
        *((one, kwargs[one.name]) for one in arguments if one.name in kwargs),
    ]


def check_devices(op, args, kwargs):
    for argument, value in named(op, args, kwargs):
        for tensor in tree_leaves(value):
            is_on_host = isinstance(tensor, torch.Tensor) and not tensor.is_cuda
            if is_on_host and not may_stay_on_host(op, argument, tensor):
                raise RuntimeError(f"{op} got {argument.name} on the host, and others on cuda")


def run_on_host(op, *args, **kwargs):
    check_devices(op, args, kwargs)
    written = [
        value
        for argument, value in named(op, args, kwargs)
        if argument.alias_info and argument.alias_info.is_write and isinstance(value, torch.Tensor)
    ]
    # An empty out= tensor has to grow, which borrowed memory cannot.
    grown = {id(one): torch.empty(one.shape, dtype=one.dtype) for one in written if not one.numel()}
    host_args, host_kwargs = tree_map(
        lambda x: grown[id(x)] if id(x) in grown else to_host(x), (args, kwargs)
    )
    # A Python number reaches a kernel unwrapped, which some overloads for two tensors refuse.
    is_binary = op._schema.name.startswith(("aten::bitwise_", "aten::remainder", "aten::fmod"))
    result = (op.overloadpacket if is_binary else op)(*host_args, **host_kwargs)
    for tensor in written:
        if id(tensor) in grown:
            become(tensor, to_card(grown[id(tensor)]))
    if op._schema.returns and op._schema.returns[0].alias_info:
        return written[0] if len(op._schema.returns) == 1 else tuple(written)
    return tree_map(to_card, result)


def become(tensor, other):
    layout = other.storage_offset(), other.shape, other.stride()
    set_ = aten.set_.source_Storage_storage_offset
    return set_.redispatch(HOST_KERNELS, tensor, other.untyped_storage(), *layout)


def resize_(tensor, size, memory_format=None):
    if list(size) != list(tensor.shape):
        become(tensor, to_card(to_host(tensor).clone().resize_(size, memory_format=memory_format)))
    return tensor


def copy_(target, source, non_blocking=False):
    if target.device != source.device:
        traffic[target.device.type] += source.numel() * source.itemsize
    to_host(target).copy_(to_host(source))
    return target


def clone_storage(storage):
    """A storage's own clone needs an allocator, which this device lacks."""
    whole = torch.empty(0, dtype=torch.uint8, device=storage.device).set_(storage)
    return whole.clone().untyped_storage()


def overload(name):
    packet, _, form = name.removeprefix("aten::").partition(".")
    return getattr(getattr(aten, packet), form or "default")


def kernel_of(op):
    if op.is_view or op._schema.name in ("aten::set_", "aten::_reshape_alias", "aten::is_set_to"):
        return lambda *args, **kwargs: op.redispatch(HOST_KERNELS, *args, **kwargs)
    return lambda *args, **kwargs: run_on_host(op, *args, **kwargs)


def install(own_kernels):
    """`own_kernels` has, by op, the kernels that are not simply the CPU's."""
    torch.cuda._lazy_init = lambda: None
    torch.UntypedStorage.clone = clone_storage
    names = torch._C._dispatch_get_registrations_for_dispatch_key("CPU")
    kernels = {op: kernel_of(op) for op in (overload(n) for n in names if n.startswith("aten::"))}
    kernels[aten.convolution_backward.default] = kernel_of(aten.convolution_backward.default)
    kernels |= {aten.copy_.default: copy_, aten.resize_.default: resize_, **own_kernels}
    for op, kernel in kernels.items():
        library.impl(op, kernel, "CUDA")
