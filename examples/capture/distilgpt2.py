"""Captures one forward and backward pass of distilgpt2, in bf16, into the folder `calls`."""

import tolsweep
import transformers

name = "distilbert/distilgpt2"
model = transformers.AutoModelForCausalLM.from_pretrained(name, dtype="bfloat16")
ids = transformers.AutoTokenizer.from_pretrained(name)(__doc__, return_tensors="pt").input_ids
with tolsweep.capture("calls", about="distilgpt2"):
    model(ids, labels=ids).loss.backward()
