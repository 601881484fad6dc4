/* Adds one point to a hull's vertices. Valid C and CUDA. */
#ifndef TS_ANALYSIS_MEASURE_HULL_INSERT_H
#define TS_ANALYSIS_MEASURE_HULL_INSERT_H

#include "analysis/measure/hull.h"

/* Interpolates, so that nothing overflows. */
TS_INLINE double ts_height_between(ts_point left, ts_point right, double ref) {
    return left.err + (ref - left.ref) / (right.ref - left.ref) * (right.err - left.err);
}

TS_INLINE double ts_hull_height(const ts_point *points, int size, double ref) {
    if (size == 0 || ref < points[0].ref) {
        return 0;
    }
    for (int i = 1; i < size; i++) {
        if (ref < points[i].ref) {
            return ts_height_between(points[i - 1], points[i], ref);
        }
    }
    return points[size - 1].err;
}

TS_INLINE bool ts_is_under(ts_point left, ts_point middle, ts_point right) {
    return middle.err <= ts_height_between(left, right, middle.ref);
}

/* Never lowers the hull, whatever the point. Returns whether it changed. */
TS_INLINE bool ts_hull_insert(ts_point *points, int *count, ts_point point) {
    int size = *count;
    if (point.err <= ts_hull_height(points, size, point.ref)) {
        return false;
    }
    /* The vertices before `left`, and from `right` on, stay. */
    int left = 0;
    while (left < size && points[left].ref < point.ref) {
        left++;
    }
    int right = left;
    while (right < size && points[right].err <= point.err) {
        right++;
    }
    while (left >= 2 && ts_is_under(points[left - 2], points[left - 1], point)) {
        left--;
    }
    while (right + 1 < size && ts_is_under(point, points[right], points[right + 1])) {
        right++;
    }
    for (int i = size - 1; right == left && i >= right; i--) {
        points[i + 1] = points[i];
    }
    for (int i = right; right > left + 1 && i < size; i++) {
        points[i + left + 1 - right] = points[i];
    }
    points[left] = point;
    *count = size + left + 1 - right;
    return true;
}

#endif
