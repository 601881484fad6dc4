/* The writers of text.h. */
#include "core/text.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

ts_shown ts_show_real(double value) {
    ts_shown shown;
    if (isnan(value)) {
        return (ts_shown){"nan"};
    }
    if (value == floor(value) && fabs(value) < 1e9) {
        snprintf(shown.text, sizeof shown.text, "%.0f", value);
        return shown;
    }
    for (int digits = 1; digits <= 17; digits++) {
        snprintf(shown.text, sizeof shown.text, "%.*g", digits, value);
        if (strtod(shown.text, NULL) == value) {
            break;
        }
    }
    return shown;
}

ts_shown ts_show_count(int64_t count) {
    char plain[24];
    int length = snprintf(plain, sizeof plain, "%" PRId64, count);
    ts_shown shown = {{0}};
    for (int i = 0, at = 0; i < length; i++) {
        shown.text[at++] = plain[i];
        if (plain[i] != '-' && i + 1 < length && (length - i - 1) % 3 == 0) {
            shown.text[at++] = ',';
        }
    }
    return shown;
}

ts_shown ts_show_counted(int64_t count, const char *noun) {
    ts_shown shown = ts_show_count(count);
    size_t length = strlen(shown.text);
    snprintf(shown.text + length, sizeof shown.text - length, " %s%s", noun, count == 1 ? "" : "s");
    return shown;
}

ts_shown ts_show_duration(double seconds) {
    ts_shown shown;
    size_t size = sizeof shown.text;
    if (seconds < 0.9995e-6) {
        snprintf(shown.text, size, "%.3g ns", seconds * 1e9);
    } else if (seconds < 0.9995e-3) {
        snprintf(shown.text, size, "%.3g us", seconds * 1e6);
    } else if (seconds < 0.9995) {
        snprintf(shown.text, size, "%.3g ms", seconds * 1e3);
    } else if (seconds < 60) {
        snprintf(shown.text, size, "%.3g s", seconds);
    } else if (seconds < 3600) {
        snprintf(shown.text, size, "%d min %02d s", (int)seconds / 60, (int)seconds % 60);
    } else if (seconds < 100 * 3600) {
        snprintf(shown.text, size, "%d h %02d min", (int)seconds / 3600, (int)seconds / 60 % 60);
    } else {
        snprintf(shown.text, size, "%.3g days", seconds / 86400);
    }
    return shown;
}

ts_shown ts_show_bytes(double bytes) {
    static const char *const units[] = {"B", "KiB", "MiB", "GiB", "TiB", "PiB"};
    int unit = 0;
    while (bytes >= 999.5 && unit + 1 < TS_COUNT(units)) {
        bytes /= 1024;
        unit++;
    }
    ts_shown shown;
    snprintf(shown.text, sizeof shown.text, "%.3g %s", bytes, units[unit]);
    return shown;
}

const char *ts_shell_word(ts_arena *arena, const char *text) {
    static const char harmless[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+=.,:/@";
    if (*text && text[strspn(text, harmless)] == '\0') {
        return ts_arena_copy_text(arena, text, strlen(text));
    }
    ts_buffer word = {0};
    ts_buffer_print(&word, "'");
    for (const char *at = text; *at; at++) {
        if (*at == '\'') {
            ts_buffer_print(&word, "'\\''");
        } else {
            ts_buffer_append(&word, at, 1);
        }
    }
    ts_buffer_print(&word, "'");
    return ts_buffer_finish(&word, arena);
}

/* The length of the well-formed UTF-8 sequence at `at`, or 0. */
static size_t sequence_length(const unsigned char *at) {
    static const uint32_t least[] = {0, 0, 0x80, 0x800, 0x10000};
    if (at[0] < 0x80) {
        return 1;
    }
    if (at[0] < 0xc0 || at[0] > 0xf4) {
        return 0;
    }
    size_t length = 2 + (size_t)(at[0] >= 0xe0) + (size_t)(at[0] >= 0xf0);
    uint32_t point = at[0] & (0x7fU >> length);
    for (size_t i = 1; i < length; i++) {
        if ((at[i] & 0xc0) != 0x80) {
            return 0;
        }
        point = point << 6 | (at[i] & 0x3fU);
    }
    bool surrogate = point >= 0xd800 && point < 0xe000;
    return point < least[length] || point > 0x10ffff || surrogate ? 0 : length;
}

const char *ts_valid_utf8(ts_arena *arena, const char *text) {
    ts_buffer valid = {0};
    while (*text) {
        size_t length = sequence_length((const unsigned char *)text);
        if (length == 0) {
            ts_buffer_print(&valid, "\xef\xbf\xbd");
            text++;
        } else {
            ts_buffer_append(&valid, text, length);
            text += length;
        }
    }
    return ts_buffer_finish(&valid, arena);
}
