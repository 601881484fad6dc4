# A search needs only an op and a kernel. The first kernel here is correct. The second takes one
# operand to be dense, and the third loses a variance that lies beside a large mean.
#
#   tolsweep fuzz configs/fuzz.yaml -o found --time 10s
suites:
  - op: layer_norm
    kernels: [fused, "planted:ignored-stride", "planted:one-pass-variance"]
