#include "kernels/provider.h"

#include "core/text.h"

#include <stdio.h>
#include <string.h>

enum {
    LONGEST_WORD = 64
};

bool ts_variants_parse(const char *name, const ts_kernel_entry *known, int count, unsigned *chosen,
                       ts_error *error) {
    *chosen = 0;
    const char *at = name + strcspn(name, "+:");
    if (*at == ':') {
        return ts_fail(error, TS_BAD_INPUT, "kernel \"%s\": a variant follows a +, not a :", name);
    }
    while (*at == '+') {
        int length = (int)strcspn(++at, "+");
        char variant[LONGEST_WORD];
        snprintf(variant, sizeof variant, "%.*s", length, at);
        int row;
        if (!ts_parse_name("variant", variant, TS_NAMES(known, count), &row, error)) {
            return ts_fail_in(error, "kernel \"%s\"", name);
        }
        *chosen |= 1U << row;
        at += length;
    }
    return true;
}
