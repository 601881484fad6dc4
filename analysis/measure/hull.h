/* The error hull: the rising part of the upper convex hull of the points (|expected|, |error|).
 * From its few vertices comes the smallest passing atol for every rtol at once. */
#ifndef TS_ANALYSIS_MEASURE_HULL_H
#define TS_ANALYSIS_MEASURE_HULL_H

#include "core/base.h"

enum {
    TS_HULL_SIZE = 16 /* the median hull has 4 vertices; a longer one is cut outward */
};

typedef struct ts_point {
    double ref; /* |expected| */
    double err; /* |actual - expected| */
} ts_point;

/* Both coordinates rise from vertex to vertex. An exact output has none. */
typedef struct ts_hull {
    int size;
    ts_point points[TS_HULL_SIZE];
} ts_hull;

enum {
    TS_HULL_WORKING_SIZE = 48,
    TS_COARSE_LINES = 3
};

typedef struct ts_line {
    double intercept, slope;
} ts_line;

/* Two sets of lines, each with a least height that is on or under a hull's from `first` on. */
typedef struct ts_hull_filter {
    double first, top;
    int edge_count;
    ts_line coarse[TS_COARSE_LINES];
    ts_line edges[TS_HULL_WORKING_SIZE];
} ts_hull_filter;

/* A hull that is being built. */
typedef struct ts_hull_builder {
    int size;
    ts_point points[TS_HULL_WORKING_SIZE + 1];
    ts_hull_filter hull_filter;
    bool is_hull_filter_stale; /* the points have changed since it was set */
    int load;                  /* how many to sift next */
} ts_hull_builder;

void ts_hull_start(ts_hull_builder *builder);

/* Adds the points (ref[i], err[i]), which are finite and not negative. */
void ts_hull_add(ts_hull_builder *builder, const double *ref, const double *err, int count);
void ts_hull_finish(ts_hull_builder *builder, ts_hull *hull);

/* The least atol for which every err <= atol + rtol * ref. It never understates. */
double ts_hull_atol(const ts_point *points, int size, double rtol);

/* An atol for which every err <= max(atol, rtol * ref). It never understates, and overstates only
 * where the hull's edge crosses the line err = rtol * ref far from any point. */
double ts_hull_either_atol(const ts_point *points, int size, double rtol);

#endif
