/* A kernel key comes from a client. One that is accepted must compile, for whichever target. */
#include "codegen/compile.h"
#include "tests/fuzz/fuzz.h"

static bool try_key(const void *bytes, size_t size)
{
    struct kernel_key key;
    struct error err = { 0 };
    if (!key_decode(&key, bytes, size, &err)) {
        fuzz_refused(&err);
        return false;
    }
    AUTO_TEXT struct text description = { 0 };
    AUTO_TEXT struct text image = { 0 };
    key_describe(&key, &description);
    compile_init();
    REQUIRE(compile_image(&key, &image, &err), "%s: %s", description.data, err.message);
    fuzz_accepted();
    return true;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    /* A second chance, with a count of nodes that fits the size: mutations seldom keep the two. */
    static struct kernel_key key;
    size_t head = offsetof(struct kernel_key, nodes);
    if (try_key(data, size) || size < head || size > sizeof key)
        return 0;
    memcpy(&key, data, size);
    key.n_nodes = (uint8_t)((size - head) / sizeof key.nodes[0]);
    try_key(&key, key_size(&key));
    return 0;
}
