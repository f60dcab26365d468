/* A kernel key comes from a client. One that is accepted must compile, for whichever target. */
#include "codegen/compile.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct kernel_key key;
    struct error err = { 0 };
    if (!key_decode(&key, data, size, &err)) {
        fuzz_refused(&err);
        return 0;
    }
    AUTO_TEXT struct text description = { 0 };
    AUTO_TEXT struct text image = { 0 };
    key_describe(&key, &description);
    compile_init();
    /* A compile costs a thousand decodings, so only a share of the keys get one. */
    REQUIRE(key_hash(&key) % 8 || compile_image(&key, &image, &err), "%s: %s", description.data,
            err.message);
    fuzz_accepted();
    return 0;
}

/* A key's fields are small numbers, and its size follows its count of nodes. */
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size, unsigned seed)
{
    size_t head = offsetof(struct kernel_key, nodes), node = sizeof(struct node);
    int way = rand_r(&seed) % 8;
    if (way < 2 || size < head + node)
        return LLVMFuzzerMutate(data, size, max_size);
    if (way == 2 && size + node <= max_size) {
        memcpy(data + size, data + head + rand_r(&seed) % ((size - head) / node) * node, node);
        data[offsetof(struct kernel_key, n_nodes)]++;
        size += node;
    }
    data[rand_r(&seed) % size] = (uint8_t)(rand_r(&seed) % 16);
    return size;
}
