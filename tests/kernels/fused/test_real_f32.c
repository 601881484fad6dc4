#define TS_WIDE 0
#include "tests/kernels/fused/real_accuracy.h"

int main(void) {
    return run_accuracy_tests();
}
