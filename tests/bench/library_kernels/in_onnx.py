"""ONNX Runtime's CPU kernel for each op that ONNX has. It takes no bf16 arrays."""

import functools

import numpy as np
import onnxruntime
from onnx import helper

OPSET = 23


@functools.cache
def _session(operator, dtypes, **attributes):
    kinds = [helper.np_dtype_to_tensor_dtype(dtype) for dtype in dtypes]
    inputs = [helper.make_tensor_value_info(f"in{i}", kind, None) for i, kind in enumerate(kinds)]
    output = helper.make_tensor_value_info("out", kinds[0], None)
    node = helper.make_node(operator, [one.name for one in inputs], ["out"], **attributes)
    graph = helper.make_graph([node], operator, inputs, [output])
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", OPSET)], ir_version=11)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(model.SerializeToString(), options)


def _run(operator, *arrays, **attributes):
    if arrays[0].dtype.name == "bfloat16":
        return NotImplemented
    session = _session(operator, tuple(array.dtype for array in arrays), **attributes)
    return session.run(None, {f"in{i}": np.array(array) for i, array in enumerate(arrays)})[0]


def sum(x):
    return _run("ReduceSum", x, np.array([1]), keepdims=0)


def softmax(x):
    return _run("Softmax", x)


def log_softmax(x):
    return _run("LogSoftmax", x)


def layer_norm(x, weight, bias, eps):
    return _run("LayerNormalization", x, weight, bias, epsilon=eps)


def rms_norm(x, weight, eps):
    return _run("RMSNormalization", x, weight, epsilon=eps)


def group_norm(x, weight, bias, eps, groups):
    return _run("GroupNormalization", x, weight, bias, epsilon=eps, num_groups=groups)


def matmul(a, b):
    return _run("MatMul", a, b)


def cross_entropy(x, target, reduction, ignore_index):
    attributes = {"reduction": reduction, "ignore_index": ignore_index}
    return _run("SoftmaxCrossEntropyLoss", x, target, **attributes)


def sdpa(q, k, v, scale):
    return _run("Attention", q, k, v, scale=scale)
