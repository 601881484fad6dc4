#include "runner/device/device.h"

#include "core/system.h"
#include "runner/device/turns.h"

#include <dlfcn.h>
#include <string.h>

enum {
    ALIGNMENT = 256
};

static const double longest_idle_seconds = 2;

static bool is_well(const ts_judge_device *device) {
    return device->state == TS_DEVICE_WELL;
}

static bool is_alive(const ts_judge_device *device) {
    return is_well(device) || device->state == TS_DEVICE_RESTING;
}

static bool check(ts_judge_device *device, const char *failure, ts_device_state then,
                  const char *doing) {
    if (failure) {
        device->state = then;
        ts_error_set(&device->why, TS_SYSTEM, "the judge on the card cannot %s: %s", doing,
                     failure);
    }
    return !failure;
}

static bool count_memory(ts_judge_device *device, size_t *unused) {
    return check(device, device->module->count_memory(unused, &device->total_bytes),
                 TS_DEVICE_BROKEN, "count its memory");
}

static void start(ts_judge_device *device, int card) {
    ts_arena arena = {0};
    void *library = dlopen(ts_own_file(&arena, "libtolsweep-cuda.so"), RTLD_NOW | RTLD_LOCAL);
    ts_arena_free(&arena);
    device->module = library ? dlsym(library, "ts_judge_exports") : NULL;
    if (!device->module) {
        check(device, dlerror(), TS_DEVICE_BROKEN, "load its module");
    } else if (check(device, device->module->start(card, &device->stream), TS_DEVICE_UNAVAILABLE,
                     "start")) {
        device->state = TS_DEVICE_RESTING;
        count_memory(device, &(size_t){0});
    }
}

static void release_all(ts_judge_device *device, ts_buffer *blocks) {
    for (int64_t i = 0; i < TS_LENGTH(blocks, ts_device_block); i++) {
        check(device, device->module->release(TS_ITEMS(blocks, ts_device_block)[i].data),
              TS_DEVICE_BROKEN, "free memory");
    }
    ts_buffer_free(blocks);
}

static ts_device_block *add_block(ts_judge_device *device, ts_buffer *blocks, size_t size) {
    size_t unused;
    void *data;
    size = ts_align_up(size, TS_CARD_PAGE);
    if (!count_memory(device, &unused)) {
        return NULL;
    }
    const char *failure = size + device->total_bytes / 2 > unused
                              ? "half of the card is in use"
                              : device->module->allocate(size, &data);
    if (!check(device, failure, TS_DEVICE_RESTING, "get memory")) {
        return NULL;
    }
    ts_device_block *block = TS_PUSH(blocks, ts_device_block);
    *block = (ts_device_block){data, size};
    return block;
}

/* Blocks that were made for other sizes waste room, so several are replaced by one. */
static void join_blocks(ts_judge_device *device) {
    size_t size = 0;
    for (int64_t i = 0; i < TS_LENGTH(&device->blocks, ts_device_block); i++) {
        size += TS_ITEMS(&device->blocks, ts_device_block)[i].size;
    }
    release_all(device, &device->blocks);
    if (is_well(device)) {
        add_block(device, &device->blocks, size);
    }
}

bool ts_device_begin(ts_judge_device *device, int card) {
    if (device->state == TS_DEVICE_UNSTARTED) {
        start(device, card);
    }
    if (!is_alive(device)) {
        return false;
    }
    device->blocks = ts_turn_take();
    device->has_turn = true;
    device->state = TS_DEVICE_WELL;
    device->next = (ts_device_mark){0};
    if (TS_LENGTH(&device->blocks, ts_device_block) > 1) {
        join_blocks(device);
    }
    return is_well(device);
}

void ts_device_end(ts_judge_device *device) {
    if (!device->has_turn) {
        return;
    }
    ts_device_wait(device);
    if (is_well(device)) {
        device->state = TS_DEVICE_RESTING;
    } else {
        release_all(device, &device->blocks);
    }
    ts_turn_end(device->blocks);
    device->blocks = (ts_buffer){0};
    device->has_turn = false;
}

static void release_idle(ts_judge_device *device, double seconds) {
    for (ts_buffer idle; device->stream && (idle = ts_turn_take_idle(seconds)).data;) {
        release_all(device, &idle);
    }
}

void ts_device_trim(ts_judge_device *device) {
    release_idle(device, longest_idle_seconds);
}

void ts_device_refuse(ts_judge_device *device, const char *failure) {
    check(device, failure, TS_DEVICE_UNAVAILABLE, "share memory with a worker");
}

void ts_device_close(ts_judge_device *device) {
    release_idle(device, 0);
    if (device->stream) {
        release_all(device, &device->shared);
        device->module->stop(device->stream);
    }
    *device = (ts_judge_device){0};
}

void *ts_device_take(ts_judge_device *device, int64_t count, size_t size) {
    size = ts_align_up((size_t)ts_max(count, 1) * size, ALIGNMENT);
    for (ts_device_mark *next = &device->next; is_well(device);
         *next = (ts_device_mark){next->block + 1}) {
        bool exists = next->block < TS_LENGTH(&device->blocks, ts_device_block);
        const ts_device_block *block =
            exists ? &TS_ITEMS(&device->blocks, ts_device_block)[next->block]
                   : add_block(device, &device->blocks, size);
        if (block && next->used + size <= block->size) {
            next->used += size;
            return block->data + next->used - size;
        }
    }
    return NULL;
}

void *ts_device_zeros(ts_judge_device *device, int64_t count, size_t size) {
    void *data = ts_device_take(device, count, size);
    ts_device_fill(device, data, 0, (size_t)count * size);
    return data;
}

static const ts_device_block *last_shared(const ts_judge_device *device) {
    int64_t count = TS_LENGTH(&device->shared, ts_device_block);
    return count > 0 ? &TS_ITEMS(&device->shared, ts_device_block)[count - 1] : NULL;
}

/* Outgrown blocks cannot be freed, so each new one is at least twice as large. */
void *ts_device_shared(ts_judge_device *device, size_t size) {
    const ts_device_block *last = last_shared(device);
    if (is_well(device) && (!last || last->size < size)) {
        last = add_block(device, &device->shared,
                         last && size < 2 * last->size ? 2 * last->size : size);
        if (last) {
            ts_device_refuse(device, device->module->share(last->data, &device->handle));
        }
    }
    return is_well(device) && last ? last->data : NULL;
}

static void copy(ts_judge_device *device, ts_copy_direction direction, void *to, const void *from,
                 size_t size) {
    if (size > 0) {
        check(device, device->module->copy(device->stream, direction, to, from, size),
              TS_DEVICE_BROKEN, "copy memory");
    }
}

void *ts_device_upload(ts_judge_device *device, const void *host, size_t size) {
    void *data = ts_device_take(device, (int64_t)size, 1);
    if (data) {
        copy(device, TS_TO_CARD, data, host, size);
        ts_device_wait(device);
    }
    return data;
}

void ts_device_copy(ts_judge_device *device, void *to, const void *from, size_t size) {
    if (is_well(device)) {
        copy(device, TS_WITHIN_CARD, to, from, size);
    }
}

void ts_device_fill(ts_judge_device *device, void *to, int byte, size_t size) {
    if (is_well(device) && size > 0) {
        check(device, device->module->fill(device->stream, to, byte, size), TS_DEVICE_BROKEN,
              "fill memory");
    }
}

void ts_device_launch(ts_judge_device *device, ts_card_kernel kernel, int64_t items,
                      const void *parameters) {
    if (is_well(device) && items > 0) {
        check(device, device->module->launch(device->stream, kernel, items, parameters),
              TS_DEVICE_BROKEN, "launch a kernel");
    }
}

void ts_device_wait(ts_judge_device *device) {
    if (is_alive(device)) {
        check(device, device->module->wait(device->stream), TS_DEVICE_BROKEN, "finish its work");
    }
}

void ts_device_download(ts_judge_device *device, void *host, const void *from, size_t size) {
    if (is_well(device)) {
        copy(device, TS_TO_HOST, host, from, size);
        ts_device_wait(device);
    }
    if (!is_well(device)) {
        memset(host, 0, size);
    }
}

void ts_device_download_shared(ts_judge_device *device, void *host, size_t size) {
    if (is_alive(device)) {
        copy(device, TS_TO_HOST, host, last_shared(device)->data, size);
        ts_device_wait(device);
    }
}
