suites:
  - name: attend
    reference: "torch:attend.py:reference"
    kernels: ["torch:attend.py:kernel"]
    make_inputs: "torch:attend.py:make_inputs"
    shape: {tokens: 1..200, width: [16, 64]}
    dtype: [f16, bf16]
