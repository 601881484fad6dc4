# Three built-in ops, declared again as my_OP. tests/bench/custom_ops.c runs every built-in kernel on
# these suites, and judges each output both ways.
seed: 1
ops:
  - name: my_softmax
    dims: {rows: 1..8, cols: 1..512}
    inputs: {x: {shape: [rows, cols], role: logits}}
    outputs: {y: [rows, cols]}
    reference: numpy:again.py:softmax
  - name: my_layer_norm
    dims: {rows: 1..8, cols: 1..512}
    inputs: {x: [rows, cols], weight: [cols], bias: [cols]}
    outputs:
      y: [rows, cols]
      mean: {shape: [rows], role: statistic}
      rstd: {shape: [rows], role: statistic}
    options: {eps: 1e-5}
    reference: numpy:again.py:layer_norm
  - name: my_matmul
    dims: {m: 1..32, n: 1..32, k: 1..160}
    inputs: {a: [m, k], b: [k, n]}
    outputs: {d: [m, n]}
    reference: numpy:again.py:matmul
.normal: &normal {kernels: [unfused], dtype: [f32, f16, bf16, f64]}
.wild: &wild {<<: *normal, inputs: wild, layout: any, shape: {}}
suites:
  - {<<: *normal, name: softmax-normal, op: softmax, shape: &rows [{rows: 1..8, cols: 1..512}, {rows: 1, cols: 1..16384}]}
  - {<<: *normal, name: layer_norm-normal, op: layer_norm, shape: *rows}
  - {<<: *normal, name: matmul-normal, op: matmul, shape: [{m: 1..24, n: 1..24, k: 1..160}, {m: 2, n: 4, k: 1..2048}]}
  - {<<: *wild, name: softmax-wild, op: softmax}
  - {<<: *wild, name: layer_norm-wild, op: layer_norm, options: {eps: [1e-5, 1e-12, 1e-3]}}
  - {<<: *wild, name: matmul-wild, op: matmul}
