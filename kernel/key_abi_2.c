/* The keys of release 0.1.0, whose library may outlive an upgrade of the daemon: in a process that
 * is still running, or in another virtual environment. They have one output, and today's nodes. */
#include "kernel/key.h"

struct key_abi_2 {
    uint32_t n_cols;
    struct target target;
    uint8_t has_rows;
    struct key_output output;
    uint8_t keeps_mask;
    uint8_t unused[3];
    uint8_t n_nodes;
    struct node nodes[MAX_NODES];
};

bool key_decode_abi_2(struct kernel_key *key, const void *bytes, size_t size, struct error *err)
{
    struct key_abi_2 old = { 0 };
    if (size <= sizeof old)
        memcpy(&old, bytes, size);
    if (size != offsetof(struct key_abi_2, nodes) + old.n_nodes * sizeof *old.nodes)
        return fail(err, ERR_ARGUMENT, "a kernel key of launch ABI 2 cannot have %zu bytes", size);
    struct kernel_key current = { .n_cols = old.n_cols,
                                  .target = old.target,
                                  .has_rows = old.has_rows,
                                  .keeps_mask = old.keeps_mask,
                                  .n_outputs = 1,
                                  .n_nodes = old.n_nodes,
                                  .outputs = { old.output } };
    memcpy(current.nodes, old.nodes, sizeof old.nodes);
    return key_decode(key, &current, key_size(&current), err);
}
