#include "analysis/assertions/numbers.h"

#include "core/text.h"

/* Jansson's objects serve as hash tables here. */
static json_t *member_object(json_t *object, const char *key) {
    if (!json_object_get(object, key)) {
        json_object_set_new_nocheck(object, key, json_object());
    }
    return json_object_get(object, key);
}

/* A number that a test does not use as a tolerance stays as it is: an rtol of 0, say. */
static const ts_number_place *place_in_use(const ts_assertion *assertion, int which) {
    const ts_number_place *place = ts_place_of(assertion, which);
    bool has_rtol = assertion->in_use.rtol > 0 && !assertion->keeps_rtol;
    bool is_in_use = assertion->form >= TS_FORM_EXACT && ts_is_listed(assertion) &&
                     (which == 0 || has_rtol || assertion->form == TS_FORM_EXACT);
    return is_in_use ? place : NULL;
}

static int first_of_set(int *parents, int row) {
    while (parents[row] != row) {
        row = parents[row] = parents[parents[row]];
    }
    return row;
}

static void join_sets(int *parents, int a, int b) {
    a = first_of_set(parents, a);
    b = first_of_set(parents, b);
    parents[ts_max(a, b)] = (int)ts_min(a, b);
}

static void find_sets(const ts_study *study, ts_numbers *numbers) {
    json_t *rows = json_object();
    int *first_users = TS_TAKE(study->arena, int, 2 * study->count);
    for (int i = 0; i < study->count; i++) {
        numbers->set_of_assertion[i] = i;
        for (int which = 0; which < 2; which++) {
            const ts_number_place *place = place_in_use(&study->assertions[i], which);
            numbers->of_assertion[i][which] = -1;
            if (!place || place->why_not || !place->file) {
                continue;
            }
            const char *key = ts_place_key(place, study->arena);
            if (!json_object_get(rows, key)) {
                json_object_set_new_nocheck(rows, key, json_integer(numbers->count));
                first_users[numbers->count] = i;
                numbers->places[numbers->count++] = place;
            }
            numbers->of_assertion[i][which] = (int)ts_json_integer_at(rows, key);
            join_sets(numbers->set_of_assertion, i,
                      first_users[(int)ts_json_integer_at(rows, key)]);
        }
    }
    for (int i = 0; i < study->count; i++) {
        numbers->set_of_assertion[i] = first_of_set(numbers->set_of_assertion, i);
    }
    for (int i = 0; i < 2 * study->count; i++) {
        const ts_assertion *a = &study->assertions[i / 2];
        const char *key =
            a->is_set_at_call[i % 2] ? ts_place_key(&a->places[i % 2], study->arena) : "";
        numbers->left_sets[i / 2][i % 2] =
            json_object_get(rows, key)
                ? numbers->set_of_assertion[first_users[(int)ts_json_integer_at(rows, key)]]
                : -1;
    }
    json_decref(rows);
}

/* For each tag, how many of its tests ran to their end. */
static json_t *count_tags(const ts_study *study) {
    json_t *counts = json_object();
    for (int i = 0; i < study->count; i++) {
        const ts_assertion *test = &study->assertions[i];
        const json_t *tags = json_object_get(test->description, "tags");
        for (size_t t = 0; test->passes > 0 && t < json_array_size(tags); t++) {
            const char *tag = json_string_value(json_array_get(tags, t));
            json_object_set_new(counts, tag,
                                json_integer((int)ts_json_integer_at(counts, tag ? tag : "") + 1));
        }
    }
    return counts;
}

/* The uses of a number form a tree: those in the test, and under each those in the helper that it
 * is passed to. This adds one assertion's path, and says whether each level of it is complete. */
static bool follow_uses(json_t *tree, const json_t *uses) {
    bool is_complete = true;
    for (size_t level = 0; level < json_array_size(uses); level++) {
        const json_t *use = json_array_get(uses, level);
        const char *name = json_string_value(json_array_get(use, 0));
        json_t *branch = member_object(tree, name ? name : "");
        is_complete &=
            (json_int_t)json_object_size(tree) >= json_integer_value(json_array_get(use, 1));
        tree = branch;
    }
    return is_complete;
}

static const char *why_not_safe(const ts_number_place *place, json_t *tree, const json_t *tags,
                                ts_arena *arena) {
    if (place->why_not) {
        return place->why_not;
    }
    int missing = place->tests - (int)ts_json_integer_at(tags, place->serves);
    if (missing > 0) {
        return ts_arena_format(arena, "it also serves %s that did not run",
                               ts_show_counted(missing, "test").text);
    }
    return follow_uses(tree, place->uses) ? NULL : "it is also used where nothing was measured";
}

void ts_numbers_forbid(ts_numbers *numbers, int assertion, const char *why_not) {
    const char **reason = &numbers->why_not[numbers->set_of_assertion[assertion]];
    *reason = *reason ? *reason : why_not;
}

/* A library may scale a literal for some assertions, as by their size, and not for others. */
static void forbid_scaled(const ts_study *study, ts_numbers *numbers) {
    json_t *scaled = json_object();
    for (int pass = 0; pass < 2; pass++) {
        for (int i = 0; i < 2 * study->count; i++) {
            const ts_assertion *a = &study->assertions[i / 2];
            const ts_number_place *place = &a->places[i % 2];
            const char *key = ts_place_key(place, study->arena);
            if (place->why_not && place->column > 0) {
                json_object_set_new_nocheck(scaled, key, json_null());
            } else if (place_in_use(a, i % 2) && json_object_get(scaled, key)) {
                ts_numbers_forbid(numbers, i / 2,
                                  "another assertion computes its tolerance from it");
            }
        }
    }
    json_decref(scaled);
}

ts_numbers ts_numbers_find(const ts_study *study) {
    ts_arena *arena = study->arena;
    ts_numbers numbers = {0,
                          TS_TAKE(arena, const ts_number_place *, 2 * study->count),
                          ts_arena_take(arena, (size_t)study->count, sizeof(int[2])),
                          TS_TAKE(arena, int, study->count),
                          ts_arena_take(arena, (size_t)study->count, sizeof(int[2])),
                          TS_ZEROS(arena, const char *, study->count),
                          TS_ZEROS(arena, const char *, study->count)};
    find_sets(study, &numbers);
    json_t *tags = count_tags(study);
    json_t *trees = json_object();
    /* The first pass builds the trees of uses, and the second asks whether they are complete. */
    for (int pass = 0; pass < 2; pass++) {
        for (int i = 0; i < 2 * study->count; i++) {
            const ts_assertion *a = &study->assertions[i / 2];
            const ts_number_place *place = place_in_use(a, i % 2);
            if (!place) {
                continue;
            }
            const ts_number_place *shared = &a->places[i % 2];
            if (place != shared) { /* a use that leaves a number is accounted for, too */
                follow_uses(member_object(trees, ts_place_key(shared, arena)), shared->uses);
            }
            json_t *tree = member_object(trees, ts_place_key(place, arena));
            const char *why_not = why_not_safe(place, tree, tags, arena);
            ts_numbers_forbid(&numbers, i / 2, pass == 1 ? why_not : NULL);
        }
    }
    forbid_scaled(study, &numbers);
    json_decref(trees);
    json_decref(tags);
    return numbers;
}
