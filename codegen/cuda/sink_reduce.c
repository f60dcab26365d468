/* Turns a mask's count into the result. One block runs it, and a thread writes each byte. */
#include "codegen/cuda/sinks.h"
#include "codegen/cuda/tiles.h"

void write_total(const struct frame *frame)
{
    struct ir *ir = frame->ir;
    struct ir_value total = tally_counts(frame).total, byte = gpu_thread(ir);
    struct ir_branch writes =
        ir_if(ir, ir_compare(ir, REL_LT, byte, FRAME_ARGUMENT(frame, counting.total_bytes)));
    struct ir_value if_none = FRAME_ARGUMENT(frame, counting.if_none);
    struct ir_value if_any = FRAME_ARGUMENT(frame, counting.if_any);
    struct ir_value answer = ir_choose(ir, ir_compare_with(ir, REL_GT, total, 0), if_any, if_none);
    answer = ir_choose(ir, ir_compare(ir, REL_EQ, if_none, if_any), total, answer);
    answer =
        ir_resize(ir, ir_binary(ir, LLVMLShr, answer, ir_with(ir, LLVMMul, byte, 8)), DTYPE_UINT8);
    gpu_store(ir, ir_binary(ir, LLVMAdd, FRAME_ARGUMENT(frame, counting.sequence), byte), answer,
              1);
    ir_end_if(ir, &writes);
}
