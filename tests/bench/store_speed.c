/* The CPU time that run.h5 costs to read and to write, for each result.
 * usage: bench_store RUN.h5 COPY.h5 */
#include "analysis/store/store.h"

#include <stdio.h>
#include <time.h>

static bool count_results(void *count, const ts_record *record, ts_error *error) {
    (void)error;
    *(int64_t *)count += record->result_count;
    return true;
}

static bool copy(ts_store_reader *reader, const char *path, ts_error *error) {
    ts_store_writer *writer = ts_store_create(path, ts_store_manifest(reader), error);
    if (writer && !ts_store_walk(reader, ts_store_append, writer, error)) {
        ts_store_abandon(writer);
        return false;
    }
    return writer && ts_store_commit(writer, error);
}

int main(int argc, char **argv) {
    ts_error error = {.message = "usage: bench_store RUN.h5 COPY.h5"};
    ts_store_reader *reader = argc == 3 ? ts_store_open(argv[1], &error) : NULL;
    int64_t results = 0;
    clock_t start = clock();
    bool fine = reader && ts_store_walk(reader, count_results, &results, &error);
    double reading = (double)(clock() - start) / CLOCKS_PER_SEC;
    start = clock();
    fine = fine && copy(reader, argv[2], &error);
    double writing = (double)(clock() - start) / CLOCKS_PER_SEC - reading;
    ts_store_close(reader);
    if (!fine) {
        fprintf(stderr, "%s\n", error.message);
        return 1;
    }
    printf("%lld results: read in %.3g s (%.0f ns each), written in %.3g s (%.0f ns each)\n",
           (long long)results, reading, 1e9 * reading / (double)results, writing,
           1e9 * writing / (double)results);
    return 0;
}
