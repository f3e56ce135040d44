#pragma once

#include "ops/geometry/lengths.h"
#include "ops/geometry/loop_nest.h"
#include "ops/pytorch_rules.h"
#include "oracles/kernel.h"

namespace opsieve {

// What a search is narrowed to.
struct Scope {
  DTypes dtypes = all_dtypes();
  int64_t max_elements = kUsualLargest;    // of any one tensor
  const Kernels* kernels = nullptr;        // if the device takes only what these do
  int repeats = 1;                         // the cases in a row that differ in values alone
  const Kernel* kernel = nullptr;          // the one being drawn for
  int64_t model_elements = kModelLargest;  // what `max_elements` becomes at a model's sizes
  bool large = false;
  // What --only and the device leave: single calls, and the operators whose gradients are checked.
  bool calls = true;
  std::function<bool(const Operator&)> differentiates;
  bool gradient = false;           // a gradient case is being drawn
  bool compiles_together = false;  // as Tester says
  bool step = false;               // a step of a program is

  bool has_gradients(const Operator& op) const { return differentiates && differentiates(op); }
  bool has_pass(const Case& c) const {
    return c.is_gradient() ? has_gradients(find_operator(c.op)) : calls;
  }
  Scope for_gradients() const {
    Scope scope = *this;
    scope.dtypes = among(float_dtypes());
    scope.gradient = true;
    return scope;
  }

  Scope at_model_sizes() const {
    Scope scope = *this;
    scope.max_elements = model_elements;
    scope.large = true;
    scope.repeats = std::min(repeats, 2);
    return scope;
  }

  bool has(DType dtype) const { return std::ranges::count(dtypes, dtype) > 0; }
  // Masks and indices have dtypes of their own.
  bool has(const Case& c) const {
    return elements_of(c) <= max_elements &&
           (dtypes.size() == all_dtypes().size() ||
            std::ranges::all_of(data_tensors(c), [&](const Tensor* t) { return has(t->dtype); })) &&
           (kernels == nullptr || kernel_for(*kernels, c) != nullptr);
  }
  // Those of `wanted` that are in scope.
  DTypes among(DTypes wanted) const {
    if (dtypes.size() < all_dtypes().size())
      std::erase_if(wanted, [&](DType dtype) { return !has(dtype); });
    return wanted;
  }
  // Those that are worth giving to the operator even if it does not list them. Few take 8-bit
  // floats at all.
  DTypes worth_trying(const Operator& op) const {
    const bool all = std::ranges::any_of(op.dtypes, is_float8);
    return all ? dtypes : among(arithmetic_dtypes());
  }
};

}  // namespace opsieve
