// Bounds what a fused kernel may give for a program. The kernel computes the same function, but not
// by the same steps. docs/references.md gives what it is allowed, and why.
#pragma once

#include "ops/operator.h"
#include "ops/program/dataflow.h"

namespace opsieve {

struct Fusion {
  std::function<Accuracy(const Case& call, DType common)> accuracy;
  DType working = DType::Float32;  // no step need be more precise than this
  std::optional<DType> half;       // the 16-bit dtype of the kernel's data
  Stores stores;
  // Each step has its call's own dtypes and bound, as for a compiler, which must keep to them.
  bool keeps_dtypes = false;
};

struct EnclosedProgram {
  std::vector<EnclosedTensor> outputs;  // not yet rounded to their dtypes
  std::string first_vacuous;            // the operator at which bounds became vacuous, if any did
  bool allows_stores = false;           // in 16 bits, which the reference does not make
};

// Bounds count as vacuous for a tensor if they are for more than this share of its elements.
inline constexpr double kVacuousShare = 0.25;

// Throws NoDerivedBound.
EnclosedProgram enclose(const Program& program, const Fusion& fusion);

}  // namespace opsieve
