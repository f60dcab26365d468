/* Takes the place of compile_image() in a worker (make/cuda.mk). A GPU's image gains host code,
 * which the stand-in driver runs. That is made from the IR after the GPU's passes, so it tests our
 * IR, and neither LLVM's PTX nor the driver's compiler. */
#include "codegen/compile.h"
#include "codegen/cuda/backend.h"
#include "tests/cuda/worker/append.h"

bool compile_stand_in(const struct kernel_key *key, struct text *image, struct error *err);

bool compile_stand_in(const struct kernel_key *key, struct text *image, struct error *err)
{
    if (!compile_image(key, image, err))
        return false;
    if (isas[key->target.isa].backend != BACKEND_CUDA)
        return true;

    AUTO(ir_fini) struct ir ir;
    ir_init(&ir, key->target.isa);
    cuda_generator.generate(&ir, key);
    return compile_optimise(&ir, err) && append_lowering(&ir, image, err);
}
