/* The hull against a search of all the points. */
#include "analysis/measure/hull.h"
#include "core/random.h"
#include "core/simd.h"
#include "tests/support/check.h"

enum {
    MOST_POINTS = 3000
};

typedef struct cloud {
    int count;
    double ref[MOST_POINTS];
    double err[MOST_POINTS];
} cloud;

typedef enum shape {
    RELATIVE,
    ABSOLUTE,
    QUANTISED,
    CONCAVE, /* every point is a vertex; 15 tangents can follow this curve to within 0.1% */
    VAST,    /* over the whole range of fp64 */
    SHAPE_COUNT
} shape;

static void draw_cloud(shape kind, ts_random *random, cloud *c) {
    c->count = (int)ts_random_between(random, 1, MOST_POINTS);
    for (int i = 0; i < c->count; i++) {
        double u = ts_random_unit(random);
        double ref = ldexp(ts_random_unit(random), (int)ts_random_between(random, -8, 3));
        double choices[SHAPE_COUNT] = {ref * u / 256, u * 1e-6, floor(u * 3) / 64, sqrt(1 + ref),
                                       0};
        c->ref[i] = kind == QUANTISED ? floor(ref * 4) / 4 : ref;
        c->err[i] = choices[kind];
        if (kind == VAST) {
            c->ref[i] = ldexp(ref, (int)ts_random_between(random, -1070, 1010));
            c->err[i] = ldexp(u, (int)ts_random_between(random, -1070, 1010));
        }
    }
}

static ts_hull hull_on(ts_simd path, const cloud *c) {
    ts_simd_force(path);
    ts_hull_builder builder;
    ts_hull_start(&builder);
    for (int first = 0; first < c->count; first += 700) {
        ts_hull_add(&builder, c->ref + first, c->err + first, (int)ts_min(700, c->count - first));
    }
    ts_hull hull;
    ts_hull_finish(&builder, &hull);
    return hull;
}

/* The filter has a body for each path, and all must lead to the same points. */
static ts_hull hull_of(const cloud *c) {
    ts_hull hull = hull_on(TS_SIMD_PORTABLE, c);
    for (ts_simd path = TS_SIMD_PORTABLE + 1; path < TS_SIMD_COUNT; path++) {
        if (ts_simd_available(path)) {
            ts_hull other = hull_on(path, c);
            CHECK(other.size == hull.size, "%s: %d points, not %d", ts_simd_name(path), other.size,
                  hull.size);
            assert_memory_equal(other.points, hull.points, (size_t)hull.size * sizeof *hull.points);
        }
    }
    return hull;
}

static void check_at(const cloud *c, const ts_hull *hull, double rtol, double allowed_excess) {
    double needed = 0;
    double needed_by_either = 0;
    double largest = 0;
    for (int i = 0; i < c->count; i++) {
        needed = fmax(needed, c->err[i] - rtol * c->ref[i]);
        needed_by_either = fmax(needed_by_either, c->err[i] > rtol * c->ref[i] ? c->err[i] : 0);
        largest = fmax(largest, c->err[i]);
    }
    double atol = ts_hull_atol(hull->points, hull->size, rtol);
    CHECK(atol >= needed, "at rtol %g the hull gives %a, but %a is needed", rtol, atol, needed);
    CHECK(atol <= needed + allowed_excess * largest, "at rtol %g, %g is far over %g", rtol, atol,
          needed);
    CHECK(rtol > 0 || atol == largest, "the largest error must be exact");
    double either = ts_hull_either_atol(hull->points, hull->size, rtol);
    CHECK(either >= needed_by_either && either <= largest, "either: %a, for %a", either,
          needed_by_either);
}

TEST(it_never_understates_and_is_exact_until_it_is_cut) {
    static cloud c;
    ts_random random = ts_random_start(3, 0);
    for (int trial = 0; trial < 300; trial++) {
        shape kind = (shape)(trial % SHAPE_COUNT);
        draw_cloud(kind, &random, &c);
        ts_hull hull = hull_of(&c);
        assert_in_range(hull.size, 0, TS_HULL_SIZE);
        for (int i = 1; i < hull.size; i++) {
            assert_true(hull.points[i].ref > hull.points[i - 1].ref);
            assert_true(hull.points[i].err > hull.points[i - 1].err);
        }
        double excess = kind == CONCAVE || hull.size == TS_HULL_SIZE ? 0.01 : 1e-12;
        check_at(&c, &hull, 0, excess);
        for (int exponent = -30; exponent <= 6; exponent += 2) {
            check_at(&c, &hull, ldexp(1 + ts_random_unit(&random), exponent), excess);
        }
    }
}

TEST(an_exact_output_has_no_hull) {
    static cloud c = {.count = 100};
    assert_int_equal(hull_of(&c).size, 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(it_never_understates_and_is_exact_until_it_is_cut),
        cmocka_unit_test(an_exact_output_has_no_hull),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
