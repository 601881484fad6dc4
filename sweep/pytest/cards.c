#include "sweep/pytest/cards.h"

#include "sweep/mpi/comm.h"

#include <glob.h>
#include <stdlib.h>

ts_names ts_visible_cards(ts_arena *arena) {
    const char *listed = getenv("CUDA_VISIBLE_DEVICES");
    if (listed) {
        return ts_names_split(listed[0] == '-' ? "" : listed, arena);
    }
    glob_t files = {0};
    glob("/dev/nvidia[0-9]*", 0, NULL, &files);
    const char **numbers = TS_TAKE(arena, const char *, files.gl_pathc);
    int count = (int)files.gl_pathc;
    for (int i = 0; i < count; i++) {
        numbers[i] = ts_arena_format(arena, "%d", i);
    }
    globfree(&files);
    return TS_NAMES(numbers, count);
}

const char *ts_own_card(ts_names cards) {
    bool shares = cards.count > 1 && ts_comm().local_size > 1;
    return shares ? ts_name_at(cards, ts_comm().local_rank % cards.count) : NULL;
}
