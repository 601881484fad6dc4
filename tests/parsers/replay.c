/* Stands in for libFuzzer in an ordinary build: gives a target each file that is named. */
#include "core/system.h"
#include "tests/parsers/target.h"

int main(int argc, char **argv) {
    require(argc > 1, "no inputs were named");
    for (int i = 1; i < argc; i++) {
        ts_buffer input = {0};
        ts_error error;
        require(ts_read_file(argv[i], SIZE_MAX, &input, &error), error.message);
        LLVMFuzzerTestOneInput((const uint8_t *)input.data, input.size);
        ts_buffer_free(&input);
    }
    return 0;
}
