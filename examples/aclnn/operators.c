/* Calls four aclnn operators as a program for an NPU would, and checks their answers.
 *
 *     cc operators.c $(pkg-config --cflags --libs opkiln-aclnn) && ./a.out
 */
#include <acl/acl.h>
#include <aclnnop/aclnn_ge_scalar.h>
#include <aclnnop/aclnn_isin_tensor_scalar.h>
#include <aclnnop/aclnn_masked_scatter.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CHECK(call) check(call, #call)

typedef aclnnStatus second_phase(void *, uint64_t, aclOpExecutor *, aclrtStream);

/* Device memory, and a [2, 4] tensor over it. */
struct matrix {
    void *data;
    size_t size;
    aclTensor *tensor;
};

static aclrtStream stream;
static uint64_t workspace_size;
static aclOpExecutor *executor;

static void check(int status, const char *call)
{
    if (status != ACL_SUCCESS) {
        fprintf(stderr, "%s gave %d: %s\n", call, status, aclGetRecentErrMsg());
        exit(EXIT_FAILURE);
    }
}

static struct matrix upload(const void *values, aclDataType type)
{
    const int64_t shape[] = { 2, 4 }, strides[] = { 4, 1 };
    struct matrix matrix = { NULL, 8 * aclDataTypeSize(type), NULL };
    CHECK(aclrtMalloc(&matrix.data, matrix.size, ACL_MEM_MALLOC_HUGE_FIRST));
    CHECK(aclrtMemcpy(matrix.data, matrix.size, values, matrix.size, ACL_MEMCPY_HOST_TO_DEVICE));
    matrix.tensor =
        aclCreateTensor(shape, 2, type, strides, 0, ACL_FORMAT_ND, shape, 2, matrix.data);
    return matrix;
}

static void destroy(struct matrix matrix)
{
    CHECK(aclDestroyTensor(matrix.tensor));
    CHECK(aclrtFree(matrix.data));
}

/* Runs the executor that the first phase has just made, and compares the result. */
static void launch(const char *name, second_phase *run, struct matrix result, const void *expected)
{
    void *workspace = NULL;
    char found[8 * sizeof(double)];
    if (workspace_size > 0)
        CHECK(aclrtMalloc(&workspace, workspace_size, ACL_MEM_MALLOC_HUGE_FIRST));
    CHECK(run(workspace, workspace_size, executor, stream));
    CHECK(aclrtSynchronizeStream(stream));
    CHECK(aclrtMemcpy(found, sizeof found, result.data, result.size, ACL_MEMCPY_DEVICE_TO_HOST));
    if (workspace)
        CHECK(aclrtFree(workspace));
    if (memcmp(found, expected, result.size) != 0) {
        fprintf(stderr, "%s: a wrong answer\n", name);
        exit(EXIT_FAILURE);
    }
    printf("%s: correct\n", name);
}

int main(void)
{
    CHECK(aclInit(NULL));
    CHECK(aclrtSetDevice(0));
    CHECK(aclrtCreateStream(&stream));

    struct matrix x = upload((float[]){ 1, 5, 2, 7, 0, 3, 9, 3 }, ACL_FLOAT);
    struct matrix source = upload((float[]){ -1, 4, -3, 6, -5, -6, -7, -8 }, ACL_FLOAT);
    struct matrix mask = upload((bool[8]){ false }, ACL_BOOL);
    aclScalar *three = aclCreateScalar(&(float){ 3 }, ACL_FLOAT);

    CHECK(aclnnIsInTensorScalarGetWorkspaceSize(x.tensor, three, false, false, mask.tensor,
                                                &workspace_size, &executor));
    launch("aclnnIsInTensorScalar", aclnnIsInTensorScalar, mask,
           (bool[]){ 0, 0, 0, 0, 0, 1, 0, 1 });

    CHECK(aclnnGeScalarGetWorkspaceSize(x.tensor, three, mask.tensor, &workspace_size, &executor));
    launch("aclnnGeScalar", aclnnGeScalar, mask, (bool[]){ 0, 1, 0, 1, 0, 1, 1, 1 });

    CHECK(aclnnInplaceMaskedScatterGetWorkspaceSize(x.tensor, mask.tensor, source.tensor,
                                                    &workspace_size, &executor));
    launch("aclnnInplaceMaskedScatter", aclnnInplaceMaskedScatter, x,
           (float[]){ 1, -1, 2, 4, 0, -3, 6, -5 });

    CHECK(aclnnInplaceGeScalarGetWorkspaceSize(x.tensor, three, &workspace_size, &executor));
    launch("aclnnInplaceGeScalar", aclnnInplaceGeScalar, x, (float[]){ 0, 0, 0, 1, 0, 0, 1, 0 });

    CHECK(aclDestroyScalar(three));
    destroy(x);
    destroy(source);
    destroy(mask);
    CHECK(aclrtDestroyStream(stream));
    CHECK(aclrtResetDevice(0));
    CHECK(aclFinalize());
    return EXIT_SUCCESS;
}
