#include "analysis/tolerance/expected.h"

#include <math.h>

/* The error of a cast reference at an element of size g is at most floor + slope * g. */
typedef struct reference_error {
    double floor, slope;
} reference_error;

/* The cast loses half an ulp, which below the normal numbers is a constant. The reference's own
 * error does not shrink with an element, since a small element is often a difference of large
 * terms. A reference for an f64 output is itself computed in f64. */
static reference_error reference_error_of(const ts_output_errors *output,
                                          const ts_test_model *test) {
    double computing_ulp = ts_ulp(output->dtype == TS_F64 ? TS_F64 : TS_F32, 1);
    double half_ulp = ts_ulp(output->dtype, 1) / 2;
    double own = fmax(TS_REFERENCE_ULPS * computing_ulp * output->metrics.max_ref,
                      test->reference_errors[output->output]);
    return (reference_error){own * (1 + half_ulp) + ts_ulp(output->dtype, 0) / 2, half_ulp};
}

/* Adds a point to the right of an upper hull, and removes the vertices that it hides. */
static int push_vertex(ts_point *hull, int size, ts_point point) {
    if (size > 0 && point.err <= hull[size - 1].err) {
        return size;
    }
    size -= size > 0 && point.ref <= hull[size - 1].ref;
    for (; size >= 2; size--) {
        ts_point left = hull[size - 2];
        double along = (hull[size - 1].ref - left.ref) / (point.ref - left.ref);
        if (hull[size - 1].err > left.err + along * (point.err - left.err)) {
            break;
        }
    }
    hull[size] = point;
    return size + 1;
}

/* By the triangle inequality, |actual - expected| is at most the sum of their errors. The
 * reference's is taken to be the kernel's own where that is the larger, since an ill-conditioned
 * case is hard for both. The sum is convex between the kernel's vertices, so those suffice. */
static int add_reference_error(const ts_output_errors *output, reference_error bound,
                               ts_point *hull) {
    int size = push_vertex(hull, 0, (ts_point){0, bound.floor});
    ts_point own = {0, 0};
    for (int i = 0; i <= output->hull_size; i++) {
        own = i < output->hull_size ? output->hull[i]
                                    : (ts_point){fmax(own.ref, output->metrics.max_ref), own.err};
        double theirs = fmax(own.err, bound.floor + bound.slope * own.ref);
        size = push_vertex(hull, size, (ts_point){own.ref, own.err + theirs});
    }
    return size;
}

/* The same sum for whole tensors, as shares of the output's norm. The reference's norm is at most
 * 1 + own of that, and its mean magnitude is at most its root mean square. */
static double nmse_with_reference_error(const ts_output_errors *output, reference_error bound) {
    double own = sqrt(output->metrics.nmse);
    double mean = output->metrics.mean_ref;
    double theirs = mean > 0 ? (bound.slope + bound.floor / mean) * (1 + own) : 0;
    double sum = own + fmax(own, theirs);
    return sum * sum;
}

/* rtol scales with whichever tensor a test gives second, and the smaller of the two is at least
 * ref - err. Moving each vertex there keeps the hull concave. What falls left of zero is cut. */
static int shear_to_smaller_side(const ts_point *from, int count, ts_point *hull) {
    int first = 0;
    while (first + 1 < count && from[first + 1].ref - from[first + 1].err <=
                                    fmax(from[first].ref - from[first].err, 0)) {
        first++;
    }
    for (int i = first; i < count; i++) {
        hull[i - first] = (ts_point){from[i].ref - from[i].err, from[i].err};
    }
    int size = count - first;
    if (size > 0 && hull[0].ref < 0) {
        double along = size > 1 ? hull[0].ref / (hull[0].ref - hull[1].ref) : 0;
        hull[0] = (ts_point){0, hull[0].err + along * (hull[size > 1].err - hull[0].err)};
    }
    return size;
}

/* An integer output's rtol is 0, so only its largest difference matters. A reference that is as
 * accurate as the kernel adds none: rounding can tip a value only toward the step that it is near.
 */
static ts_output_errors integers_in_test(ts_output_errors output, ts_point *hull) {
    double allowed = ts_integer_steps(output.dtype);
    double largest = ts_hull_atol(output.hull, output.hull_size, 0);
    output.lost |= largest > allowed;
    hull[0] = (ts_point){0, largest};
    output.hull = hull;
    output.hull_size = 1;
    return output;
}

static ts_output_errors floats_in_test(ts_output_errors output, const ts_test_model *test,
                                       ts_point *hull) {
    if (test->expected == TS_EXPECTED_CAST) {
        reference_error bound = reference_error_of(&output, test);
        output.metrics.nmse = nmse_with_reference_error(&output, bound);
        output.hull_size = add_reference_error(&output, bound, hull);
        output.hull = hull;
    }
    output.hull_size = shear_to_smaller_side(output.hull, output.hull_size, hull);
    output.hull = hull;
    return output;
}

ts_case_errors ts_errors_in_test(ts_case_errors measured, const ts_test_model *test,
                                 ts_test_errors_room *room) {
    for (int i = 0; i < measured.count; i++) {
        ts_output_errors output = measured.outputs[i];
        if (output.lost) {
            room->outputs[i] = output;
        } else if (ts_formats[output.dtype].is_float) {
            room->outputs[i] = floats_in_test(output, test, room->hulls[i]);
        } else {
            room->outputs[i] = integers_in_test(output, room->hulls[i]);
        }
    }
    return (ts_case_errors){measured.count, room->outputs};
}
