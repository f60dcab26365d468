/* A .npy file that is read must come back the same after it is written. */
#include "clients/cli/npy.h"
#include "tests/fuzz/fuzz.h"

/* The caller frees `array->data`. */
static bool read_file(const void *bytes, size_t size, struct npy *array, size_t *data_size)
{
    FILE *stream = fmemopen((void *)bytes, size, "r");
    REQUIRE(stream, "cannot open the input");
    *array = (struct npy){ 0 };
    /* For a real file, the reader itself finds that the data cannot be there. */
    bool ok = npy_read_header(stream, "input", array) && npy_size(array, data_size) &&
              *data_size <= 2 * size && (array->data = malloc(*data_size + 1)) &&
              npy_read_data(stream, "input", array);
    fclose(stream);
    return ok;
}

static void check_file(const void *data, size_t size)
{
    struct npy first, second = { 0 };
    size_t n_first, n_second, n_written;
    if (read_file(data, size, &first, &n_first)) {
        AUTO_FREE char *written = NULL;
        AUTO_FREE char *contents = malloc(n_first + 1);
        FILE *stream = open_memstream(&written, &n_written);
        REQUIRE(contents && stream, "out of memory");
        memcpy(contents, first.data, n_first);
        REQUIRE(npy_write(stream, &first) && fclose(stream) == 0, "cannot write");
        REQUIRE(read_file(written, n_written, &second, &n_second), "cannot read what was written");
        REQUIRE(second.dtype == first.dtype && second.rank == first.rank &&
                    memcmp(second.shape, first.shape, (size_t)first.rank * sizeof(int64_t)) == 0 &&
                    second.is_fortran == first.is_fortran && n_second == n_first &&
                    memcmp(second.data, contents, n_first) == 0,
                "it came back changed: %.200s", written + 10);
        fuzz_accepted();
    }
    free(first.data);
    free(second.data);
}

/* An input that starts with a brace is a header alone, so that mutations may change its length. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_TEXT struct text file = { 0 };
    bool is_header = size && data[0] == '{';
    if (is_header)
        text_printf(&file, "\x93NUMPY%c%c%c%c", 1, 0, (int)(size & 0xff), (int)(size >> 8));
    text_add_bytes(&file, data, size);
    for (int i = 0; is_header && i < 64; i++)
        text_add(&file, "data");
    check_file(text_string(&file), file.size);
    return 0;
}
