// An operator of a kernel author's own, judged by their reference. docs/references.md is the
// manual.
#pragma once

#include "ops/operator.h"
#include "ops/own/dimensions.h"
#include "ops/own/input_values.h"
#include "ops/program/dataflow.h"

namespace opsieve {

struct OwnInput {
  InputValues values;
  Dimension limit;  // that its integers refer to
};

// A result's dimension may use this variable for the number of elements in the batch dimensions.
inline constexpr const char* kBatchElements = "_batch";

struct OwnResult {
  std::map<DType, DType> dtypes;               // by the dtype of the data
  std::vector<std::optional<Dimension>> dims;  // nothing for the batch dimensions
};

struct OwnOperator {
  Dimensions dimensions;
  std::vector<OwnInput> inputs;
  // Only where gradients are checked, since an incoming one must have its result's shape.
  std::vector<OwnResult> results;
  Stores stores;
  bool always_measured = false;
};

// Completes an operator that has its name, slots, arguments and the names of its results.
Operator own_operator(Operator op, OwnOperator own);

// An argument that is one of `choices`, or with none a number from `low` to `high`.
Param varying_param(const std::string& name, const std::vector<Arg>& choices, const Number& low,
                    const Number& high);

// The elements that a tensor needs if a call is to have the longest of its listed lengths.
int64_t elements_needed(const Operator& op);

// The same call on values of the size that a model's have.
Case with_ordinary_values(Case c);

}  // namespace opsieve
