#include "executor.h"

#include "catalog.h"
#include "dtype.h"
#include "session.h"
#include "stream.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* The most that a served run copies of a tensor that is not shared (opkiln.h). */
enum { MAX_COPIED_BYTES = 1 << 20 };

/* An executor holds the session. A run does not change the executor, so threads may share a
 * repeatable one. */
struct aclOpExecutor {
    const struct operator_entry *entry;
    opkiln_plan *plan;
    bool is_repeatable;
    aclTensor *compressed; /* MaskedSelect's output, which the executor holds a reference to */
    /* The ROLE_ELEMENT argument, if its dtype is not the output's. It is the last input. The plan
     * has a scalar in its place, and each run reads the element into that scalar. */
    const struct operand *element;
    opkiln_request request;
    opkiln_value inputs[MAX_INPUTS];
    opkiln_attr flag;
    int n_tensors;
    struct operand tensors[MAX_TENSORS];
};

static void executor_free(aclOpExecutor *executor)
{
    opkiln_plan_free(executor->plan);
    aclDestroyTensor(executor->compressed);
    free(executor);
    session_release();
}

static bool is_tensor(enum role role)
{
    return role != ROLE_SCALAR && role != ROLE_FLAG && role != ROLE_HINT;
}

/* `role` must be that of a tensor. */
static bool is_input(enum role role)
{
    return role != ROLE_OUT && role != ROLE_COMPRESSED;
}

static aclnnStatus check_pointers(const struct operator_entry *entry,
                                  const union argument *arguments)
{
    for (int i = 0; entry->parameters[i].role; i++) {
        enum role role = entry->parameters[i].role;
        if (role == ROLE_SCALAR ? !arguments[i].scalar : is_tensor(role) && !arguments[i].tensor)
            return fail_in(entry->first_phase, ACLNN_ERR_PARAM_NULLPTR, "%s is NULL",
                           entry->parameters[i].name);
    }
    return ACLNN_SUCCESS;
}

/* An element of the output's dtype needs no conversion, so the kernel reads it as a tensor of rank
 * 0. Any other is converted as a scalar is. */
static aclnnStatus take_element(aclOpExecutor *executor, struct operand *element,
                                opkiln_value *input)
{
    if (element->n_elems != 1)
        return fail_in(executor->entry->first_phase, ACLNN_ERR_PARAM_INVALID,
                       "%s must have one element, not %" PRId64, element->name, element->n_elems);
    element->tensor.rank = 0;
    if (element->tensor.dtype != executor->request.out->dtype) {
        executor->element = element;
        *input = opkiln_int(0);
    }
    return ACLNN_SUCCESS;
}

static aclnnStatus take_tensor(aclOpExecutor *executor, const struct parameter *parameter,
                               const aclTensor *tensor)
{
    enum role role = parameter->role;
    struct operand *operand = &executor->tensors[executor->n_tensors++];
    aclnnStatus status = operand_init(executor->entry->first_phase, operand, parameter->name,
                                      tensor, role == ROLE_COMPRESSED);
    if (status)
        return status;
    if (role == ROLE_IN_OUT || !is_input(role))
        executor->request.out = &operand->tensor;
    if (role == ROLE_COMPRESSED) {
        executor->compressed = (aclTensor *)tensor;
        executor->compressed->n_refs++;
    }
    if (!is_input(role))
        return ACLNN_SUCCESS;
    opkiln_value *input = &executor->inputs[executor->request.n_inputs++];
    *input = opkiln_tensor_value(&operand->tensor);
    return role == ROLE_ELEMENT ? take_element(executor, operand, input) : ACLNN_SUCCESS;
}

static aclnnStatus take_arguments(aclOpExecutor *executor, const union argument *arguments)
{
    const struct operator_entry *entry = executor->entry;
    opkiln_request *request = &executor->request;
    *request = (opkiln_request)OPKILN_REQUEST(entry->record, executor->inputs, 0, NULL);
    request->rules = OPKILN_RULES_TORCH;
    request->flags = session.flags;
    request->catalog = session.catalog;
    request->attrs = &executor->flag;

    aclnnStatus status = ACLNN_SUCCESS;
    for (int i = 0; entry->parameters[i].role && !status; i++) {
        const struct parameter *parameter = &entry->parameters[i];
        if (is_tensor(parameter->role)) {
            status = take_tensor(executor, parameter, arguments[i].tensor);
        } else if (parameter->role == ROLE_SCALAR) {
            executor->inputs[request->n_inputs++] = arguments[i].scalar->value;
        } else if (parameter->role == ROLE_FLAG && arguments[i].flag) {
            executor->flag = (opkiln_attr){ parameter->name, opkiln_bool(true) };
            request->n_attrs = 1;
        }
    }
    return status || !entry->check ? status : entry->check(entry->first_phase, executor->tensors);
}

static aclnnStatus prepare(aclOpExecutor *executor, const union argument *arguments)
{
    opkiln_request *request = &executor->request;
    aclnnStatus status = take_arguments(executor, arguments);
    if (status)
        return status;
    opkiln_status prepared = opkiln_prepare(session.client, request, &executor->plan);
    if (prepared == OPKILN_INVALID_SHAPE && session.catalog) {
        /* The record may lack `dynamic_shape`. A static plan will do, since an executor's shapes
         * never change. */
        request->flags |= OPKILN_STATIC_SHAPE;
        prepared = opkiln_prepare(session.client, request, &executor->plan);
    }
    if (prepared)
        status = fail_as_opkiln(executor->entry->first_phase, prepared, ACLNN_ERR_PARAM_INVALID);
    /* This also runs after libopkiln has refused a dtype, to name the argument at fault. */
    if (session.catalog && (!prepared || prepared == OPKILN_INVALID_DTYPE) &&
        !catalog_lists_dtypes(session.client, executor->entry, arguments, request, !prepared))
        return ACLNN_ERR_PARAM_INVALID;
    return status;
}

aclnnStatus executor_new(const struct operator_entry *entry, const union argument *arguments,
                         uint64_t *workspaceSize, aclOpExecutor **executor)
{
    /* A caller that goes on after a failure then passes phase two a NULL, not rubbish. */
    if (executor)
        *executor = NULL;
    if (!workspaceSize || !executor)
        return fail_in(entry->first_phase, ACLNN_ERR_PARAM_NULLPTR, "%s is NULL",
                       executor ? "workspaceSize" : "executor");
    *workspaceSize = 0;
    aclnnStatus status = check_pointers(entry, arguments);
    if (!status)
        status = session_hold(entry->first_phase);
    if (status)
        return status;

    aclOpExecutor *made = malloc(sizeof *made);
    if (!made) {
        session_release();
        return fail_memory(entry->first_phase);
    }
    memset(made, 0, offsetof(aclOpExecutor, request));
    made->entry = entry;
    made->n_tensors = 0;
    status = prepare(made, arguments);
    if (status)
        executor_free(made);
    else
        *executor = made;
    return status;
}

/* A tensor may be in any memory, but the daemon can reach a large one only if it is from
 * aclrtMalloc(). */
static bool can_be_served(const aclOpExecutor *executor)
{
    for (int i = 0; i < executor->n_tensors; i++) {
        const struct operand *operand = &executor->tensors[i];
        if (!operand->is_in_allocation &&
            (size_t)operand->n_elems > MAX_COPIED_BYTES / opkiln_dtype_size(operand->tensor.dtype))
            return false;
    }
    return true;
}

static opkiln_status run_plan(const aclOpExecutor *executor, const opkiln_value *inputs,
                              int64_t *count)
{
    bool stays_here = executor->request.flags & OPKILN_SERVED && !can_be_served(executor);
    if (!stays_here) {
        opkiln_status status =
            opkiln_plan_run(executor->plan, inputs, executor->request.out, count);
        /* aclnn has no status for "prepare it again", so a stale plan's request is run against the
         * new record. */
        if (status != OPKILN_STALE_PLAN)
            return status;
    }
    opkiln_request request = executor->request;
    request.inputs = inputs;
    request.count = count;
    if (stays_here)
        request.flags &= ~(uint32_t)OPKILN_SERVED;
    return opkiln_run(session.client, &request);
}

/* The caller has entered the stream. */
static aclnnStatus run(const aclOpExecutor *executor)
{
    const char *function = executor->entry->name;
    for (int i = 0; i < executor->n_tensors; i++) {
        aclnnStatus status = operand_check_data(function, &executor->tensors[i]);
        if (status)
            return status;
    }
    const opkiln_value *inputs = executor->inputs;
    opkiln_value with_element[MAX_INPUTS];
    if (executor->element) {
        const opkiln_tensor *element = &executor->element->tensor;
        size_t last = executor->request.n_inputs - 1;
        inputs = memcpy(with_element, inputs, last * sizeof *inputs);
        with_element[last] = dtype_read(element->dtype, element->data);
    }
    int64_t count = 0;
    opkiln_status status = run_plan(executor, inputs, &count);
    if (status)
        return fail_as_opkiln(function, status, ACLNN_ERR_PARAM_INVALID);
    if (executor->compressed)
        executor->compressed->shape[0] = count;
    return ACLNN_SUCCESS;
}

aclnnStatus executor_launch(const struct operator_entry *entry, aclOpExecutor *executor,
                            aclrtStream stream)
{
    if (!executor)
        return fail_in(entry->name, ACLNN_ERR_PARAM_NULLPTR, "executor is NULL");
    aclnnStatus status = ACLNN_ERR_PARAM_INVALID;
    if (executor->entry != entry) {
        error_keep(entry->name, "the executor is from %s", executor->entry->first_phase);
    } else if (stream_enter(entry->name, stream)) {
        status = run(executor);
        stream_leave(stream);
    }
    if (!executor->is_repeatable)
        executor_free(executor);
    return status;
}

aclnnStatus aclSetAclOpExecutorRepeatable(aclOpExecutor *executor)
{
    if (!executor)
        return fail_null(ACLNN_ERR_PARAM_NULLPTR, executor);
    executor->is_repeatable = true;
    return ACLNN_SUCCESS;
}

aclnnStatus aclSetTensorAddr(aclOpExecutor *executor, size_t index, aclTensor *tensor, void *addr)
{
    if (!executor)
        return fail_null(ACLNN_ERR_PARAM_NULLPTR, executor);
    if (!tensor)
        return fail_null(ACLNN_ERR_PARAM_NULLPTR, tensor);
    if (!executor->is_repeatable)
        return fail(ACLNN_ERR_PARAM_INVALID,
                    "the executor is not repeatable; call aclSetAclOpExecutorRepeatable() first");
    if (index >= (size_t)executor->n_tensors)
        return fail(ACLNN_ERR_PARAM_INVALID, "index is %zu, but %s has tensors 0 to %d", index,
                    executor->entry->name, executor->n_tensors - 1);
    return operand_set_data(__func__, &executor->tensors[index], addr);
}

aclnnStatus AclSetTensorAddr(aclOpExecutor *executor, size_t index, aclTensor *tensor, void *addr)
{
    return aclSetTensorAddr(executor, index, tensor, addr);
}

aclnnStatus aclDestroyAclOpExecutor(aclOpExecutor *executor)
{
    if (executor)
        executor_free(executor);
    return ACLNN_SUCCESS;
}
