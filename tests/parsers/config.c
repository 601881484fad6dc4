/* A config that is accepted can be drawn from, and reads back the same once it is written out. */
#include "cases/config/draw.h"
#include "tests/parsers/target.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    ts_arena arena = {0};
    ts_error error;
    ts_config config;
    if (ts_config_parse("input", (const char *)data, size, &arena, &config, &error)) {
        const char *text = ts_config_manifest(&config, TS_CPU, &arena).config;
        ts_config again;
        require(ts_config_parse("output", text, strlen(text), &arena, &again, &error),
                error.message);
        require(strcmp(ts_config_text(&again, &arena), text) == 0, text);
        ts_case drawn = ts_draw_case(&config, 0, 0);
        ts_case parsed;
        require(ts_case_parse(ts_case_text(&drawn, &arena), &config.ops, &parsed, &error),
                error.message);
    }
    ts_arena_free(&arena);
    return 0;
}
