/* Merges image features into token embeddings, a batch on each of several threads and streams. It
 * uses five operators and a strided view, and checks their answers.
 *
 *     c++ -pthread streams.cpp $(pkg-config --cflags --libs opkiln-aclnn) && ./a.out
 */
#include <acl/acl.h>
#include <aclnnop/aclnn_ge_scalar.h>
#include <aclnnop/aclnn_isin_tensor_scalar.h>
#include <aclnnop/aclnn_masked_scatter.h>
#include <aclnnop/aclnn_masked_select.h>

#include <cstdio>
#include <future>
#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

namespace
{

constexpr int64_t n_tokens = 300, width = 64, image_token = 7;

void check(int status)
{
    if (status != ACL_SUCCESS)
        throw std::runtime_error(std::to_string(status) + ": " + aclGetRecentErrMsg());
}

void expect(bool is_right, const std::string &what)
{
    if (!is_right)
        throw std::runtime_error(what + " gave a wrong answer");
}

using Tensor = std::unique_ptr<aclTensor, decltype(&aclDestroyTensor)>;
using Scalar = std::unique_ptr<aclScalar, decltype(&aclDestroyScalar)>;
using Handle = std::unique_ptr<void, aclError (*)(void *)>;

template <typename T> Scalar scalar(T value, aclDataType type)
{
    return { aclCreateScalar(&value, type), aclDestroyScalar };
}

template <typename T> class Buffer
{
  public:
    Buffer(const std::vector<T> &values, aclDataType element_type)
        : type(element_type), length(static_cast<int64_t>(values.size()))
    {
        void *data = nullptr;
        size_t size = values.size() * sizeof(T);
        check(aclrtMalloc(&data, size, ACL_MEM_MALLOC_HUGE_FIRST));
        memory.reset(data);
        check(aclrtMemcpy(data, size, values.data(), size, ACL_MEMCPY_HOST_TO_DEVICE));
    }

    Tensor view(const std::vector<int64_t> &shape, const std::vector<int64_t> &strides,
                int64_t offset = 0) const
    {
        return { aclCreateTensor(shape.data(), shape.size(), type, strides.data(), offset,
                                 ACL_FORMAT_ND, &length, 1, memory.get()),
                 aclDestroyTensor };
    }

    std::vector<T> download() const
    {
        std::vector<T> values(static_cast<size_t>(length));
        size_t size = values.size() * sizeof(T);
        check(aclrtMemcpy(values.data(), size, memory.get(), size, ACL_MEMCPY_DEVICE_TO_HOST));
        return values;
    }

  private:
    aclDataType type;
    int64_t length;
    Handle memory{ nullptr, aclrtFree };
};

template <typename Plan, typename Launch, typename... Arguments>
void run(aclrtStream stream, Plan plan, Launch launch, Arguments... arguments)
{
    uint64_t size = 0;
    aclOpExecutor *executor = nullptr;
    void *data = nullptr;
    check(plan(arguments..., &size, &executor));
    if (size > 0)
        check(aclrtMalloc(&data, size, ACL_MEM_MALLOC_HUGE_FIRST));
    Handle workspace(data, aclrtFree);
    check(launch(data, size, executor, stream));
    check(aclrtSynchronizeStream(stream));
}

#define RUN(op, ...) run(stream, op##GetWorkspaceSize, op, __VA_ARGS__)

void process_batch(int batch)
{
    aclrtStream stream = nullptr;
    check(aclrtSetDevice(0));
    check(aclrtCreateStream(&stream));
    Handle stream_owner(stream, aclrtDestroyStream);

    std::vector<int32_t> host_ids, large_ids;
    std::vector<float> host_features, merged;
    for (int i = 0; i < n_tokens; i++) {
        host_ids.push_back((i * 5 + batch) % 11);
        if (host_ids.back() >= 9)
            large_ids.push_back(host_ids.back());
        for (int k = 0; k < width; k++) {
            merged.push_back(host_ids.back() == image_token ? float((i + k) % 9) : -1);
            if (host_ids.back() == image_token)
                host_features.push_back(merged.back());
        }
    }
    Buffer<int32_t> ids(host_ids, ACL_INT32), found(std::vector<int32_t>(n_tokens), ACL_INT32);
    Buffer<uint8_t> mask(std::vector<uint8_t>(n_tokens), ACL_BOOL);
    Buffer<float> features(host_features, ACL_FLOAT);
    Buffer<float> embeddings(std::vector<float>(n_tokens * width, -1), ACL_FLOAT);
    Tensor all_ids = ids.view({ n_tokens }, { 1 }), flags = mask.view({ n_tokens }, { 1 });

    // The mask is a column, so it broadcasts along each token's row.
    RUN(aclnnIsInTensorScalar, all_ids.get(), scalar(image_token, ACL_INT64).get(), false, false,
        flags.get());
    RUN(aclnnInplaceMaskedScatter, embeddings.view({ n_tokens, width }, { width, 1 }).get(),
        mask.view({ n_tokens, 1 }, { 1, 1 }).get(),
        features.view({ static_cast<int64_t>(host_features.size()) }, { 1 }).get());
    expect(embeddings.download() == merged, "IsInTensorScalar, then InplaceMaskedScatter");

    // In place on every second element, from the second on.
    RUN(aclnnInplaceGeScalar, embeddings.view({ n_tokens * width / 2 }, { 2 }, 1).get(),
        scalar(4.5, ACL_DOUBLE).get());
    for (size_t i = 1; i < merged.size(); i += 2)
        merged[i] = merged[i] >= 4.5 ? 1 : 0;
    expect(embeddings.download() == merged, "InplaceGeScalar");

    // After MaskedSelect has run, the shape of its output gives the result's length.
    Tensor selected = found.view({ n_tokens }, { 1 });
    RUN(aclnnGeScalar, all_ids.get(), scalar(int8_t{ 9 }, ACL_INT8).get(), flags.get());
    RUN(aclnnMaskedSelect, all_ids.get(), flags.get(), selected.get());
    int64_t *shape = nullptr;
    uint64_t rank = 0;
    check(aclGetViewShape(selected.get(), &shape, &rank));
    std::vector<int32_t> values = found.download();
    values.resize(static_cast<size_t>(shape[0]));
    delete[] shape;
    expect(values == large_ids, "GeScalar, then MaskedSelect");
}

} // namespace

int main()
{
    try {
        check(aclInit(nullptr));
        std::vector<std::future<void>> batches(4);
        for (size_t i = 0; i < batches.size(); i++)
            batches[i] = std::async(std::launch::async, process_batch, static_cast<int>(i));
        for (auto &batch : batches)
            batch.get();
        check(aclrtResetDevice(0));
        check(aclFinalize());
        std::printf("%zu batches: correct\n", batches.size());
        return 0;
    } catch (const std::exception &error) {
        std::fprintf(stderr, "%s\n", error.what());
        return 1;
    }
}
