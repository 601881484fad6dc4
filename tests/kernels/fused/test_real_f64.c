#define TS_WIDE 1
#include "tests/kernels/fused/real_accuracy.h"

int main(void) {
    return run_accuracy_tests();
}
