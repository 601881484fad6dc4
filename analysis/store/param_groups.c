#include "analysis/store/param_groups.h"

#include <math.h>
#include <string.h>

/* Values are remarked on if cases that fell on any setting alike would share them this seldom. */
static const double CHANCE = 1e-3;

static const char *chosen_part(const char *setting, ts_words by, ts_arena *arena) {
    bool all = ts_name_find(TS_WORD_NAMES(by), TS_ALL_PARAMS) >= 0;
    ts_buffer part = {0};
    for (ts_param_text param; ts_setting_next(&setting, &param);) {
        if (all || ts_name_find(TS_WORD_NAMES(by), param.name) >= 0) {
            ts_buffer_print(&part, "%s%s=%s", part.size ? " " : "", param.name, param.value);
        }
    }
    return part.size ? ts_buffer_finish(&part, arena) : NULL;
}

static ts_setting_groups group_suite(const ts_suite_info *suite, ts_words by, ts_arena *arena) {
    int64_t room = ts_max(suite->settings.count, 1);
    ts_setting_groups groups = {0, TS_ZEROS(arena, int, room), TS_ZEROS(arena, const char *, room)};
    for (int i = 0; i < suite->settings.count; i++) {
        const char *name = chosen_part(suite->settings.items[i], by, arena);
        int group = name ? ts_name_find(TS_NAMES(groups.names, groups.count), name) : 0;
        if (group < 0) {
            group = groups.count++;
            groups.names[group] = name;
        }
        groups.of_setting[i] = group;
    }
    groups.count = (int)ts_max(groups.count, 1);
    return groups;
}

ts_setting_groups *ts_group_settings(const ts_manifest *manifest, ts_words by, ts_arena *arena) {
    ts_setting_groups *groups = TS_TAKE(arena, ts_setting_groups, manifest->suite_count);
    for (int s = 0; s < manifest->suite_count; s++) {
        groups[s] = group_suite(&manifest->suites[s], by, arena);
    }
    return groups;
}

int ts_setting_group_named(const ts_setting_groups *groups, const char *name) {
    if (!name) {
        return groups->names[0] ? -1 : 0;
    }
    /* Two runs may list their parameters in different orders. */
    for (int i = 0; i < groups->count && groups->names[i]; i++) {
        if (ts_setting_includes(groups->names[i], name) &&
            ts_setting_includes(name, groups->names[i])) {
            return i;
        }
    }
    return -1;
}

bool ts_names_params(const ts_manifest *manifest, const char *word) {
    bool found = strcmp(word, TS_ALL_PARAMS) == 0;
    for (int s = 0; !found && s < manifest->suite_count; s++) {
        ts_words settings = manifest->suites[s].settings;
        ts_param_text unused;
        found = settings.count > 0 && ts_setting_find(settings.items[0], word, &unused);
    }
    return found;
}

const char *ts_shared_setting_sentence(const ts_suite_info *suite, const uint64_t *settings,
                                       int64_t cases, ts_arena *arena) {
    ts_words all = suite->settings;
    ts_setting shared = {0};
    bool is_first = true;
    for (int i = 0; i < all.count; i++) {
        if (settings[i / 64] >> i % 64 & 1) {
            shared = ts_setting_shared(all.items[i], is_first ? all.items[i] : shared.text);
            is_first = false;
        }
    }
    int matching = 0;
    for (int i = 0; i < all.count; i++) {
        matching += ts_setting_includes(all.items[i], shared.text);
    }
    /* The first case names the values, and only the others can bear them out. */
    if (matching == all.count || pow((double)matching / all.count, (double)cases - 1) > CHANCE) {
        return NULL;
    }
    return ts_arena_format(arena, "All of them have %s: %d of the suite's %d settings.",
                           shared.text, matching, all.count);
}
