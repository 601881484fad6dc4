"""Modules of Hugging Face's transformers, as they are, with autograd for gradients."""

from functools import partial
from types import SimpleNamespace

import torch
from eager import gradients
from transformers.models.gpt2 import modeling_gpt2 as gpt2
from transformers.models.llama import modeling_llama as llama
from transformers.models.olmo2.modeling_olmo2 import Olmo2RMSNorm
from transformers.models.t5.modeling_t5 import T5LayerNorm


def _norm(kind, x, weight, eps):
    return torch.func.functional_call(kind(len(weight), eps), {"weight": weight}, x)


def _llama_attention(q, k, v, scale):
    module = SimpleNamespace(training=False, num_key_value_groups=q.shape[1] // k.shape[1])
    return llama.eager_attention_forward(module, q, k, v, None, scale)[0].transpose(1, 2)


def _gpt2_attention(q, k, v, scale):
    k, v = (side.repeat_interleave(q.shape[1] // k.shape[1], 1) for side in (k, v))
    module = SimpleNamespace(training=False)
    return gpt2.eager_attention_forward(module, q, k, v, None, scale)[0].transpose(1, 2)


def rms_norm__llama(x, weight, eps):
    return _norm(llama.LlamaRMSNorm, x, weight, eps)


def rms_norm__t5(x, weight, eps):
    return _norm(T5LayerNorm, x, weight, eps)


def rms_norm__olmo2(x, weight, eps):
    return _norm(Olmo2RMSNorm, x, weight, eps)


def rms_norm_backward__llama(dy, x, weight, eps):
    return gradients(partial(_norm, llama.LlamaRMSNorm, eps=eps), dy, x=x, weight=weight)


def sdpa__llama(q, k, v, scale):
    return _llama_attention(q, k, v, scale)


def sdpa__gpt2(q, k, v, scale):
    return _gpt2_attention(q, k, v, scale)


def sdpa_backward__llama(dout, q, k, v, scale):
    return gradients(partial(_llama_attention, scale=scale), dout, q=q, k=k, v=v)


def sdpa_backward__gpt2(dout, q, k, v, scale):
    return gradients(partial(_gpt2_attention, scale=scale), dout, q=q, k=k, v=v)
