// The bounds of one node of a program, as a step of a fused kernel.
#pragma once

#include "core/program.h"
#include "ops/program/quick_steps.h"

namespace opsieve {

// The call in the dtypes that a kernel computes it in: float32 for 16 bits, and none that is more
// precise than `working`. What is stored in 16 bits is rounded when it is read.
Case in_kernel_dtypes(Case call, DType working);

// Whether a kernel's operands for this step may differ from the reference's by a few roundings.
bool may_regroup(const Node& node);

// `call` is the node's in the kernel's dtypes. `has_half` says that the kernel's data has 16 bits.
// Throws InputError.
std::vector<EnclosedTensor> bound_node(const Node& node, const Case& call,
                                       EnclosedOperands operands, const Accuracy& accuracy,
                                       bool has_half);

}  // namespace opsieve
