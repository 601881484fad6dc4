"""One step of decoding, with keys and values in pages that a block table lists."""

import math

import torch
from torch import Tensor

PAGE = 16  # tokens


def reference(q: Tensor, keys: Tensor, values: Tensor, table: Tensor, lengths: Tensor) -> Tensor:
    outputs = []
    for row, length in enumerate(lengths.tolist()):
        k, v = (cache[table[row]].flatten(0, 1)[:length].float() for cache in (keys, values))
        scores = torch.einsum("hd,thd->ht", q[row].float(), k) / math.sqrt(q.shape[-1])
        outputs.append(torch.einsum("ht,thd->hd", scores.softmax(-1), v))
    return torch.stack(outputs).to(q.dtype)


def kernel(q: Tensor, keys: Tensor, values: Tensor, table: Tensor, lengths: Tensor) -> Tensor:
    """Reads one page of every sequence at a time, with an online softmax."""
    peak = torch.full((*q.shape[:2], 1), -math.inf, device=q.device)
    total, weighted = torch.zeros_like(peak), peak.new_zeros(q.shape)
    for position, pages in enumerate(table.T):
        is_past_end = (
            position * PAGE + torch.arange(PAGE, device=q.device) >= lengths[:, None, None]
        )
        scores = torch.einsum("bhd,bthd->bht", q.float(), keys[pages].float())
        scores = (scores / math.sqrt(q.shape[-1])).masked_fill(is_past_end, -math.inf)
        new_peak = torch.maximum(peak, scores.amax(-1, keepdim=True))
        p, rescale = (scores - new_peak).exp(), (peak - new_peak).exp()
        total = total * rescale + p.sum(-1, keepdim=True)
        weighted = weighted * rescale + torch.einsum("bht,bthd->bhd", p, values[pages].float())
        peak = new_peak
    return (weighted / total).to(q.dtype)


def make_inputs(
    batch: int, heads: int, longest: int, width: int, dtype: torch.dtype
) -> tuple[Tensor, ...]:
    pages = batch * math.ceil(longest / PAGE)
    q = torch.randn(batch, heads, width, dtype=dtype)
    keys, values = (torch.randn(pages, PAGE, heads, width, dtype=dtype) for _ in range(2))
    table = torch.randperm(pages, dtype=torch.int32).view(batch, -1)
    return q, keys, values, table, torch.randint(1, longest + 1, (batch,))
