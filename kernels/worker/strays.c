#include "kernels/worker/strays.h"

#include <stdio.h>

void ts_strays_note(ts_strays *strays, unsigned outputs, const char *name, size_t size,
                    ptrdiff_t offset) {
    if (!strays->outputs) {
        snprintf(strays->text, sizeof strays->text, "it wrote %s %s (%zu bytes), at byte %td",
                 offset < 0 ? "before the start of" : "past the end of",
                 name ? name : "memory that it allocated", size, offset);
    }
    strays->outputs |= outputs;
}

void ts_strays_note_far(ts_strays *strays) {
    /* A long overrun gets that far too, and is already charged to its own tensor. */
    if (!strays->outputs) {
        *strays = (ts_strays){TS_EVERY_OUTPUT, "it wrote far outside all of its tensors"};
    }
}
