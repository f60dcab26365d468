/* Puts the gates in PyTorch's dispatcher, under the CPU key. Autograd and the version counters act
 * above that key, so they stay PyTorch's. */
#include "gate.h"

#include <cstdio>
#include <cstring>
#include <exception>
#include <memory>
#include <string>

namespace
{

/* c10::OperatorName */
struct OperatorName {
    std::string name, overload;
};

/* The types of the functions in `torch`. A method's first parameter is its object. */
using GetDispatcher = void *();
using FindSchema = OperatorHandle(void *dispatcher, const char *name, const char *overload);
using ComputedKernel = Kept<KernelFunction>(void *entry, DispatchKey);
using RegisterImpl = Kept<void *>(void *dispatcher, OperatorName, std::optional<DispatchKey>,
                                  KernelFunction, std::optional<void *> signature,
                                  std::unique_ptr<char> schema, std::string debug);
using ParseDispatchKey = DispatchKey(const std::string &);
using GetWarningHandler = void *();
using SetWarningHandler = void(void *);

template <class Function> Function *as(void *address)
{
    return reinterpret_cast<Function *>(address);
}

/* A c10::WarningHandler for this thread, that drops the warning that a kernel is overridden. */
class Silence
{
  public:
    Silence() : earlier(as<GetWarningHandler>(torch.get_warning_handler)())
    {
        as<SetWarningHandler>(torch.set_warning_handler)(this);
    }
    virtual ~Silence()
    {
        as<SetWarningHandler>(torch.set_warning_handler)(earlier);
    }
    virtual void process(const void *)
    {
    }

  private:
    void *earlier;
};

/* Without substr() and `+`, which need a newer libstdc++ than the wheel may ask for. */
OperatorName name_of(const Gate &gate)
{
    const char *name = override_name(&gate.override);
    std::size_t dot = std::strcspn(name, ".");
    return { std::string("aten::").append(name, dot), name[dot] ? name + dot + 1 : "" };
}

/* The dispatcher takes no lock for a call, so another thread may see a kernel that is half
 * replaced. The gate therefore keeps the original's functor: any mix of the old and the new fields
 * is then a whole kernel. For the same reason a gate is never removed. */
void install(Gate &gate, void *dispatcher, DispatchKey key)
{
    OperatorName name = name_of(gate);
    OperatorHandle op =
        as<FindSchema>(torch.find_schema)(dispatcher, name.name.c_str(), name.overload.c_str());
    Kept<KernelFunction> computed = as<ComputedKernel>(torch.computed_kernel)(op.entry, key);
    const KernelFunction &original = computed.first;
    /* PyTorch's own kernels are unboxed. Another library has taken this operator, and keeps it. */
    if (!original.unboxed)
        return;
    gate.original_boxed = original.boxed;
    /* An exchange keeps both stores before those that publish the gate. */
    (void)__atomic_exchange_n(&gate.original_unboxed, original.unboxed, __ATOMIC_SEQ_CST);
    /* The dispatcher takes over the reference to the functor that `computed` holds. */
    as<RegisterImpl>(torch.register_impl)(dispatcher, name, key,
                                          { original.functor, gate.boxed, gate.unboxed },
                                          std::nullopt, nullptr, "opkiln.torch.enable()");
}

} // namespace

const char *gates_install()
{
    static char message[512];
    try {
        Silence silence;
        void *dispatcher = as<GetDispatcher>(torch.dispatcher)();
        DispatchKey cpu = as<ParseDispatchKey>(torch.parse_dispatch_key)("CPU");
        for (std::size_t i = 0; Gate *gate = gate_at(i); i++)
            if (!gate->original_boxed)
                install(*gate, dispatcher, cpu);
        return nullptr;
    } catch (const std::exception &error) {
        std::snprintf(message, sizeof message, "%s", error.what());
        return message;
    }
}
