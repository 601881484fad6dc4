#include "core/json.h"

#include "core/text.h"

#include <math.h>

json_t *ts_json_real(double value) {
    return isfinite(value) ? json_real(value) : json_null();
}

json_t *ts_json_element(double value) {
    return isfinite(value) ? json_real(value) : json_string(ts_show_real(value).text);
}

json_t *ts_json_text(const char *text) {
    if (!text) {
        return json_null();
    }
    ts_arena arena = {0};
    json_t *string = json_string(ts_valid_utf8(&arena, text));
    ts_arena_free(&arena);
    return string;
}

const char *ts_json_text_at(const json_t *object, const char *key) {
    return json_string_value(json_object_get(object, key));
}

int64_t ts_json_integer_at(const json_t *object, const char *key) {
    return json_integer_value(json_object_get(object, key));
}

const char *ts_json_finish(json_t *document, ts_arena *arena) {
    size_t flags = JSON_ENCODE_ANY | JSON_REAL_PRECISION(17);
    size_t size = json_dumpb(document, NULL, 0, flags);
    char *text = TS_ZEROS(arena, char, size + 1);
    json_dumpb(document, text, size, flags);
    json_decref(document);
    return text;
}
