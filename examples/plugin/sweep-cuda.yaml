# Build the plugin first (see CMakeLists.txt), and sweep with --device cuda.
suites:
  - op: rms_norm
    kernels: ["plugin:build/librms_norm.so:my_rms_norm"]
    dtype: [f32, f16, bf16]
    layout: any
    cases: 10000
