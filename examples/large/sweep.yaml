# First: cc -O3 -shared -fPIC $(pkg-config --cflags tolsweep) rms_norm.c -o rms_norm.so -lm
suites:
  - op: rms_norm
    kernels: ["plugin:rms_norm.so:wraps", "plugin:rms_norm.so:mended"]
    dtype: bf16
    shape: {rows: 524300, cols: 4096}  # 12 rows past 2^31 elements
    inputs: {weight: none}
    sample: 64
    cases: 1
