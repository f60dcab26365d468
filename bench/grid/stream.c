/* The machine's limit for a cell: a plain loop that reads and writes the same bytes, and computes
 * next to nothing. */
#include <stdint.h>
#include <string.h>

typedef uint64_t half_line __attribute__((vector_size(32)));

struct stream {
    char *data;
    int64_t step_bytes; /* a multiple of 64 */
};

/* The last stream is written, and the others are read. */
__attribute__((visibility("default"))) void stream_steps(const struct stream *streams,
                                                         int n_streams, int64_t begin, int64_t end);

void stream_steps(const struct stream *streams, int n_streams, int64_t begin, int64_t end)
{
    for (int64_t step = begin; step < end; step++) {
        half_line sum = { 0 };
        for (int i = 0; i < n_streams; i++) {
            int64_t n_bytes = streams[i].step_bytes;
            char *at = streams[i].data + step * n_bytes;
            for (int64_t k = 0; i < n_streams - 1 && k < n_bytes; k += 64) {
                half_line line[2];
                memcpy(&line[0], at + k, 32);
                memcpy(&line[1], at + k + 32, 32);
                sum |= line[0] ^ line[1];
            }
            for (int64_t k = 0; i == n_streams - 1 && k < n_bytes; k += 64) {
                memcpy(at + k, &sum, 32);
                memcpy(at + k + 32, &sum, 32);
            }
        }
    }
}
