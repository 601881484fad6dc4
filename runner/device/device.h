/* One job's use of a card for judging: a stream, and memory that is kept from case to case.
 *
 * Work is queued without checks. Once something goes wrong, all later calls do nothing, and
 * downloads give zeros. So look at `state` before trusting any download. */
#ifndef TS_RUNNER_DEVICE_DEVICE_H
#define TS_RUNNER_DEVICE_DEVICE_H

#include "core/memory.h"
#include "runner/device/module.h"

typedef enum ts_device_state {
    TS_DEVICE_UNSTARTED,
    TS_DEVICE_WELL,
    TS_DEVICE_RESTING,     /* between cases, or in one that does not fit */
    TS_DEVICE_UNAVAILABLE, /* the card refuses a second context, or to share memory */
    TS_DEVICE_BROKEN
} ts_device_state;

typedef struct ts_device_block {
    char *data;
    size_t size;
} ts_device_block;

typedef struct ts_device_mark {
    int64_t block;
    size_t used;
} ts_device_mark;

/* Zero-initialise one to start. */
typedef struct ts_judge_device {
    ts_device_state state;
    ts_error why; /* it is not well */
    const ts_judge_module *module;
    void *stream;
    size_t total_bytes; /* of the card */

    bool has_turn;    /* see turns.h */
    ts_buffer blocks; /* of ts_device_block, which no worker can reach */
    ts_device_mark next;

    /* Where kernels get their tensors. A worker may hold any of these open until it exits. */
    ts_buffer shared;
    ts_card_handle handle; /* of the last */
} ts_judge_device;

/* Waits for a turn, and starts a case. Returns whether the device is well. */
bool ts_device_begin(ts_judge_device *device, int card);

/* Ends the turn, if there is one. Only the shared memory is left to the case. */
void ts_device_end(ts_judge_device *device);

/* Gives the kernels back the memory of turns that nobody has wanted for a while. */
void ts_device_trim(ts_judge_device *device);

/* For a device whose memory a worker could not open. */
void ts_device_refuse(ts_judge_device *device, const char *failure);

/* Call it after the workers have gone. */
void ts_device_close(ts_judge_device *device);

/* Uninitialised, and aligned to 256 bytes. The judge leaves half of the card to the kernels. */
void *ts_device_take(ts_judge_device *device, int64_t count, size_t size);
void *ts_device_zeros(ts_judge_device *device, int64_t count, size_t size);

/* At least so many bytes, which `handle` then names. */
void *ts_device_shared(ts_judge_device *device, size_t size);

void *ts_device_upload(ts_judge_device *device, const void *host, size_t size);
void ts_device_copy(ts_judge_device *device, void *to, const void *from, size_t size);
void ts_device_fill(ts_judge_device *device, void *to, int byte, size_t size);
void ts_device_launch(ts_judge_device *device, ts_card_kernel kernel, int64_t items,
                      const void *parameters);

/* These wait for all that is queued. The last works on a device that is resting, too. */
void ts_device_wait(ts_judge_device *device);
void ts_device_download(ts_judge_device *device, void *host, const void *from, size_t size);
void ts_device_download_shared(ts_judge_device *device, void *host, size_t size);

#endif
