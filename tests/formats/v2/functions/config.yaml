cases: 6
suites:
  - name: gated
    reference: "torch:functions.py:gated"
    kernels: ["torch:functions.py:gated"]
    make_inputs: "torch:functions.py:make_inputs"
    shape: {rows: 4..9}
    dtype: bf16
  - {op: layer_norm, kernels: ["planted:rounded-statistics"], dtype: bf16, shape: {rows: 8, cols: 64}}
  - op: sum
    kernels: ["planted:narrow-accumulator"]
    dtype: bf16
    shape: {rows: 2, cols: 4096}
    inputs: "uniform(0,1)"
    precision: {accumulator: bf16}
