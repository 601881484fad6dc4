"""What test_capture.py runs where there is torch: `python capture_scenes.py SCENE...`."""

import inspect
import sys
from collections import Counter
from pathlib import Path

import tolsweep
import torch
from tolsweep._capture_ops import ATEN
from torch import nn
from torch.nn import functional as F


class Tiny(nn.Module):
    """A stem, one transformer block and a head, with every op that can be captured."""

    def __init__(self):
        super().__init__()
        self.stem = nn.Sequential(nn.BatchNorm1d(6), nn.GroupNorm(2, 6))
        self.norm = nn.LayerNorm(16, eps=1e-3)
        self.qkv = nn.Linear(16, 48)
        self.rms = nn.RMSNorm(16)
        self.head = nn.Linear(16, 11, bias=False)

    def forward(self, x, target):
        x = self.stem(x)
        q, k, v = self.qkv(self.norm(x)).view(3, 6, 3, 2, 8).permute(2, 0, 3, 1, 4)
        attended = F.scaled_dot_product_attention(q, k, v, is_causal=True)
        x = x + attended.transpose(1, 2).flatten(2).softmax(1)
        logits = self.head(self.rms(x)).transpose(1, 2)
        loss = F.cross_entropy(logits, target, label_smoothing=0.1)
        return loss + torch.var_mean(x, (0, 2))[0].sum()


def model():
    """Also checks that capturing changes no result, and keeps the norm's input for comparison."""
    tiny, batch = Tiny(), (torch.randn(3, 6, 16), torch.randint(11, (3, 6)))

    def gradients():
        return torch.autograd.grad(tiny(*batch), list(tiny.parameters()))

    plain = gradients()
    hook = tiny.norm.register_forward_pre_hook(lambda _, x: x[0].detach().numpy().tofile("x.bin"))
    with tolsweep.capture("calls", about='a "tiny" model', kernels=["torch", "unfused"]):
        captured = gradients()
    hook.remove()
    assert all(map(torch.equal, plain, captured))
    with tolsweep.capture("inference"), torch.inference_mode():
        tiny.eval()(*batch)


def sample():
    """Call i is on a row of i. The first is also made many times, which must not favour it."""
    counts = Counter()
    for seed in range(60):
        with tolsweep.capture(f"s{seed}", ops="softmax", max_calls=3, max_call_bytes=99, seed=seed):
            for i in [*[0] * 20, *range(6)]:
                torch.full((2,), float(i)).softmax(0)
            torch.zeros(25).softmax(0)
        files = list(Path(f"s{seed}/softmax").iterdir())
        assert len(files) == 3
        counts.update(file.read_bytes()[-4:] for file in files)
    # Each count is Binomial(60, 1/2): a mean of 30, and a deviation of 3.9.
    assert len(counts) == 6 and all(15 < count < 45 for count in counts.values()), counts
    assert "3 of 6 seen; left out: 1 over" in Path("s0/sweep.yaml").read_text()


def refused(message, folder, **options):
    try:
        with tolsweep.capture(folder, **options):
            torch.ones(2).exp()
    except tolsweep.Error as error:
        assert message in str(error), error
    else:
        raise AssertionError(f"no error about {message}")


def refusals():
    refused("is not empty", "calls")
    refused('cannot capture "sdap"', "new", ops=["sdap"])
    refused("nothing was captured", "new")
    try:
        with tolsweep.capture("mine") as config:
            config.write_text("my own")
            torch.ones(2).sum()
    except tolsweep.Error as error:
        assert "will not be replaced" in str(error)
    assert config.read_text() == "my own"


def schemas():
    """The kernels of a GPU cannot be called here, but their arguments have names."""
    for name, (_, translation) in ATEN.items():
        packet, _, overload = name.partition(".")
        schema = getattr(getattr(torch.ops.aten, packet), overload or "default")._schema
        parameters = inspect.signature(translation).parameters.values()
        needed = {
            parameter.name for parameter in parameters if parameter.default is parameter.empty
        }
        given = {argument.name for argument in schema.arguments}
        assert needed <= given, name
        if name.startswith("_scaled_dot") and name.endswith("backward"):
            assert given & {"grad_out", "grad_out_"} & {p.name for p in parameters}, name


if __name__ == "__main__":
    torch.manual_seed(0)
    torch.set_num_threads(1)
    for scene in sys.argv[1:]:
        globals()[scene]()
