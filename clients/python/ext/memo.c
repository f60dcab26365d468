#include "memo.h"

#include "set.h"

static bool sign_tensor(struct signature *signature, const opkiln_tensor *tensor, bool is_stream)
{
    if (tensor->format || signature->n_words + 1 + 2 * tensor->rank > MAX_SIGNATURE_WORDS)
        return false;
    int64_t *word = &signature->words[signature->n_words];
    *word++ = -(tensor->rank << 16 | tensor->dtype << 1 | !tensor->strides);
    for (int64_t axis = 0; axis < tensor->rank; axis++) {
        *word++ = is_stream && tensor->rank == 1 ? -1 : tensor->shape[axis];
        *word++ = tensor->strides ? tensor->strides[axis] : 0;
    }
    signature->n_words = (int)(word - signature->words);
    return true;
}

/* A scalar's value is in it: another may need another kernel, or give the result another shape. */
static bool sign_value(struct signature *signature, const opkiln_value *value, PyObject *object)
{
    if (signature->n_words + 2 > MAX_SIGNATURE_WORDS)
        return false;
    signature->words[signature->n_words++] = value->kind;
    signature->words[signature->n_words++] =
        value->kind == OPKILN_VALUE_SET ? (int64_t)((struct set *)object)->serial : value->as.i;
    return true;
}

static bool sign(struct signature *signature, const struct call *call, PyObject *inputs, int stream)
{
    const opkiln_request *request = &call->request;
    signature->words[0] = request->threads << 8 | (int64_t)request->n_inputs;
    signature->n_words = 1;
    for (size_t i = 0; i < request->n_inputs; i++) {
        const opkiln_value *value = &call->values[i];
        if (value->kind == OPKILN_VALUE_TENSOR
                ? !sign_tensor(signature, value->as.tensor, stream > 0 && (int)i == stream)
                : !sign_value(signature, value, PyTuple_GetItem(inputs, (Py_ssize_t)i)))
            return false;
    }
    return !request->out || sign_tensor(signature, request->out, stream < 0);
}

static size_t slot_of(const struct signature *signature)
{
    uint64_t hash = 0;
    for (int i = 0; i < signature->n_words; i++)
        hash = hash * 33 + (uint64_t)signature->words[i];
    return (hash * UINT64_C(0x9E3779B97F4A7C15) >> 56) % N_MEMOS;
}

struct memo *memos_find(struct memos *memos, const struct call *call, PyObject *inputs)
{
    struct signature signature;
    if (!sign(&signature, call, inputs, memos->stream))
        return NULL;
    size_t n_bytes = (size_t)signature.n_words * sizeof *signature.words;
    struct memo **slot = &memos->slots[slot_of(&signature)];
    if (!*slot)
        *slot = PyMem_Calloc(1, sizeof **slot);
    struct memo *memo = *slot;
    if (!memo || (memo->signature.n_words == signature.n_words &&
                  memcmp(memo->signature.words, signature.words, n_bytes) == 0))
        return memo;
    if (memo->n_users == 0) {
        opkiln_plan_free(memo->plan);
        memo->plan = NULL;
        memo->is_prepared = false;
        memo->signature.n_words = signature.n_words;
        memcpy(memo->signature.words, signature.words, n_bytes);
    }
    return NULL;
}

void memo_prepare(struct memo *memo, const struct call *call, const struct operand *result)
{
    if (memo->is_prepared)
        return;
    memo->is_prepared = true;
    opkiln_client *client = get_client();
    opkiln_plan *plan;
    if (WITHOUT_GIL(opkiln_prepare(client, &call->request, &plan)) != OPKILN_OK)
        return;
    memo->plan = plan;
    memo->is_brief = call_is_brief(call);
    operand_copy(&memo->result, result);
}

void memo_forget(struct memo *memo)
{
    memo->signature.n_words = 0;
}

void memos_fini(struct memos *memos)
{
    for (int i = 0; i < N_MEMOS; i++) {
        if (memos->slots[i])
            opkiln_plan_free(memos->slots[i]->plan);
        PyMem_Free(memos->slots[i]);
    }
}
