// A program in the terms of a framework other than PyTorch, each step by one of its claims.
#pragma once

#include "oracles/kernel.h"

namespace opsieve {

// Whether these are such a framework's claims.
inline bool are_foreign(const Kernels* kernels) {
  return kernels != nullptr && !kernels->empty() && !kernels->front().expression.empty();
}

// Why the framework cannot take this step, or this program; or nothing.
std::string foreign_step_refusal(const Kernels& claims, const Case& call);
std::string foreign_refusal(const Kernels& claims, const Case& program);

std::string foreign_source(const Kernels& claims, const Case& program);

}  // namespace opsieve
