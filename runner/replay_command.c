#include "runner/replay_command.h"

#include "core/kernel_name.h"

static const char *kernel_word(const ts_replay *replay, const char *kernel, ts_arena *arena) {
    return ts_shell_word(arena, ts_kernel_rebase(kernel, replay->folder, arena));
}

const char *ts_replay_line(const ts_replay *replay, ts_arena *arena) {
    ts_buffer line = {0};
    ts_buffer_print(&line, "tolsweep replay %s --kernel %s", ts_shell_word(arena, replay->subject),
                    kernel_word(replay, replay->kernel, arena));
    if (replay->config) {
        ts_buffer_print(&line, " --config %s", ts_shell_word(arena, replay->config));
    }
    if (replay->against) {
        ts_buffer_print(&line, " --against %s", kernel_word(replay, replay->against, arena));
    }
    if (replay->rule) {
        ts_buffer_print(&line, " --rule %s",
                        ts_shell_word(arena, ts_rule_show(replay->rule, arena)));
    }
    if (replay->timeout != TS_USUAL_TIMEOUT) {
        ts_buffer_print(&line, " --timeout %ss", ts_show_real(replay->timeout).text);
    }
    if (replay->device == TS_CUDA) {
        ts_buffer_print(&line, " --device cuda");
    }
    return ts_buffer_finish(&line, arena);
}
