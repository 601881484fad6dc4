# Build the plugin first: see CMakeLists.txt.
suites:
  - op: softmax
    kernels: ["plugin:build/libsoftmax.so:my_softmax"]
    layout: any
    cases: 3000
