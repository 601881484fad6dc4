#include "analysis/measure/hull.h"

#include "analysis/measure/hull_filter.h"
#include "analysis/measure/hull_insert.h"

#include <math.h>
#include <string.h>

/* Covers the roundings in deciding that a point lies under an edge. */
#define ROUNDING_SLACK 0x1p-48

enum {
    FIRST_LOAD = 8 /* points; a whole vector on any SIMD path */
};

static bool insert(ts_hull_builder *hull, ts_point point) {
    return ts_hull_insert(hull->points, &hull->size, point);
}

static double slope_of(ts_point left, ts_point right) {
    return (right.err - left.err) / (right.ref - left.ref);
}

/* Where the edges on both sides of the edge that starts at vertex i meet, a hair higher. The hull
 * begins with a vertical edge, and ends with a level one. */
static ts_point apex_over(const ts_hull_builder *hull, int i) {
    const ts_point *v = hull->points;
    double width = v[i + 1].ref - v[i].ref;
    double own = slope_of(v[i], v[i + 1]);
    double before = i > 0 ? slope_of(v[i - 1], v[i]) : INFINITY;
    double after = i + 2 < hull->size ? slope_of(v[i + 1], v[i + 2]) : 0;
    double along = fmin(fmax((own - after) / (before - after), 0), 1);
    double err = (v[i + 1].err - after * (1 - along) * width) * (1 + 0x1p-30);
    return (ts_point){v[i].ref + along * width, fmin(fmax(err, v[i].err), v[i + 1].err)};
}

/* Removes a vertex or more, raising the hull where that raises it by the smallest share. */
static void cut_outward(ts_hull_builder *hull) {
    int cheapest = 0;
    double least = INFINITY;
    for (int i = 0; i + 1 < hull->size; i++) {
        ts_point apex = apex_over(hull, i);
        double cost = apex.err / ts_height_between(hull->points[i], hull->points[i + 1], apex.ref);
        if (cost < least) {
            least = cost;
            cheapest = i;
        }
    }
    ts_hull_builder before = *hull;
    insert(hull, apex_over(hull, cheapest));
    if (hull->size >= before.size) {
        /* Rounding spoilt the apex. The edge's corner always hides both of its ends. */
        *hull = before;
        insert(hull, (ts_point){before.points[cheapest].ref, before.points[cheapest + 1].err});
    }
}

static bool add_point(ts_hull_builder *hull, double ref, double err) {
    bool rose = insert(hull, (ts_point){ref, err});
    if (hull->size >= TS_HULL_WORKING_SIZE) {
        cut_outward(hull);
    }
    return rose;
}

static void add_sifted(ts_hull_builder *hull, const double *ref, const double *err, int count) {
    int through[TS_HULL_FILTER_LOAD];
    if (hull->is_hull_filter_stale) {
        ts_hull_filter_set(&hull->hull_filter, hull->points, hull->size);
        hull->is_hull_filter_stale = false;
    }
    int found = ts_hull_filter_sift(&hull->hull_filter, ref, err, count, through);
    for (int i = 0; i < found; i++) {
        hull->is_hull_filter_stale |= add_point(hull, ref[through[i]], err[through[i]]);
    }
}

void ts_hull_start(ts_hull_builder *builder) {
    builder->size = 0;
    builder->load = FIRST_LOAD;
    builder->is_hull_filter_stale = true;
}

/* A young hull hides little, so the loads start small. */
void ts_hull_add(ts_hull_builder *builder, const double *ref, const double *err, int count) {
    for (int at = 0, load; at < count; at += load) {
        load = (int)ts_min(builder->load, count - at);
        add_sifted(builder, ref + at, err + at, load);
        builder->load =
            (int)ts_min(builder->load + load / FIRST_LOAD * FIRST_LOAD, TS_HULL_FILTER_LOAD);
    }
}

void ts_hull_finish(ts_hull_builder *builder, ts_hull *hull) {
    while (builder->size > TS_HULL_SIZE) {
        cut_outward(builder);
    }
    hull->size = builder->size;
    memcpy(hull->points, builder->points, (size_t)builder->size * sizeof(ts_point));
}

double ts_hull_atol(const ts_point *points, int size, double rtol) {
    /* At rtol 0 the answer is the last vertex's error, which is exact, and ties matter. */
    double slack = rtol > 0 ? 1 + ROUNDING_SLACK : 1;
    double atol = 0;
    for (int i = 0; i < size; i++) {
        double need = points[i].err * slack - rtol * points[i].ref;
        atol = need > atol ? need : atol;
    }
    return atol;
}

double ts_hull_either_atol(const ts_point *points, int size, double rtol) {
    /* Every point that rtol misses lies under the hull, left of where it last crosses the line. */
    int last = size - 1;
    while (last >= 0 && ts_hull_atol(points + last, 1, rtol) == 0) {
        last--;
    }
    if (last < 0 || last == size - 1) {
        return last < 0 ? 0 : points[last].err;
    }
    ts_point left = points[last];
    ts_point right = points[last + 1];
    double over = ts_hull_atol(&left, 1, rtol);
    double under = rtol * right.ref - right.err * (1 + ROUNDING_SLACK);
    double crossing = left.err + over / (over + under) * (right.err - left.err);
    return fmin(crossing * (1 + 0x1p-30), right.err);
}
