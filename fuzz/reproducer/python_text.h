/* Values, names and tensors as Python source. Private to the scripts. */
#ifndef TS_FUZZ_REPRODUCER_PYTHON_TEXT_H
#define TS_FUZZ_REPRODUCER_PYTHON_TEXT_H

#include "cases/case.h"

typedef enum ts_array_library {
    TS_TORCH,
    TS_NUMPY
} ts_array_library;

typedef struct ts_python {
    ts_array_library library;
    bool on_cuda;
    bool places_all; /* even a dense tensor is aligned, and lies between NaNs, as in a worker */
    const char *case_file; /* beside the script, for inputs that are too long to spell out */
    ts_buffer *text;
} ts_python;

/* Any text as a string literal, so that nothing in it can become code. */
void ts_python_string(ts_python *python, const char *text);

/* Lines of a comment, wrapped. */
void ts_python_comment(ts_buffer *text, const char *words);

void ts_python_number(ts_python *python, double value);
void ts_python_real(ts_python *python, double value); /* a float, even if it is whole */
void ts_python_dtype(ts_python *python, ts_dtype dtype);
void ts_python_tuple(ts_python *python, int count, const int64_t *numbers);

/* An expression for a dense tensor's values, laid out as the placement says. */
void ts_python_tensor(ts_python *python, const ts_tensor *tensor, const ts_placement *placement);

#endif
