#include "ops/planning.h"

#include <fmt/core.h>

#include <algorithm>

#include "ops/geometry/index.h"
#include "ops/outputs.h"

namespace opsieve {
namespace {

std::string bad_choice(const Operator& op, const Case& c) {
  for (const Param& param : op.params) {
    const Arg* arg = c.args.find(param.name);
    if (param.kind->is_mode && arg != nullptr && std::ranges::count(param.choices, *arg) == 0) {
      return fmt::format("{} cannot be {}", param.name, to_text(*arg));
    }
  }
  return {};
}

// Why there is nothing to say about a call with these dtypes.
std::string unknown_dtypes(const Operator& op, const Case& c) {
  for (size_t i = 0; i < c.inputs.size(); ++i) {
    if (c.tensor(i) == nullptr) continue;
    const DType dtype = c.tensor(i)->dtype;
    const Slot& slot = op.slots[slot_number(c, i)];
    const DTypes& known = is_data(c, i) ? op.dtypes : slot.dtypes;
    if (std::ranges::find(known, dtype) == known.end())
      return fmt::format("there is no oracle for {} with a {} {}", op.name, name(dtype), slot.name);
  }
  for (const Param& param : op.params) {
    const auto* dtype = param.kind->is_dtype ? c.args.get<std::string>(param.name) : nullptr;
    if (dtype != nullptr && std::ranges::count(param.choices, Arg(*dtype)) == 0)
      return fmt::format("there is no oracle for {} with {}={}", op.name, param.name, *dtype);
  }
  for (const Tensor& out : c.out) {
    if (is_float8(out.dtype) && std::ranges::count(op.dtypes, out.dtype) == 0)
      return fmt::format("there is no oracle for {} with a {} out", op.name, name(out.dtype));
  }
  return {};
}

void plan_indices(const Operator& op, const Case& c, Plan& plan) {
  for (size_t i = 0; i < c.inputs.size(); ++i) {
    if (!op.slots[slot_number(c, i)].index || c.tensor(i) == nullptr) continue;
    plan.may_raise |= c.tensor(i)->dtype != DType::Int64;
    const auto rewrites = [&](const Tensor* other) {
      return other != c.tensor(i) && overlap(*other, *c.tensor(i));
    };
    plan.unspecified |= std::ranges::any_of(c.tensors(), rewrites);
    if (!has_index_out_of_range(c, i)) continue;
    // With nothing to read or write, a kernel need not look at its indices.
    plan.unspecified |= numel(loop_lengths(c)) == 0;
    if (!plan.unspecified) plan.invalid = "an index is out of range";
  }
}

// ATen's private kernels take this for granted, so they need not raise an error.
bool followers_fit(const Operator& op, const Case& c) {
  for (size_t i = 0; i < c.inputs.size(); ++i) {
    const Slot& slot = op.slots[slot_number(c, i)];
    if (!slot.follows || slot.ragged || c.tensor(i) == nullptr) continue;
    const std::optional<ResultType> type = slot.follows(c, i);
    if (type && (slot.broadcasts ? !broadcasts_to(c.tensor(i)->shape, type->shape)
                                 : type->shape != c.tensor(i)->shape))
      return false;
  }
  return true;
}

// Overlap, resizing, the host, and layouts that the operator does not promise to take.
void plan_placement(const Operator& op, const Case& c, Plan& plan) {
  const bool reads_before_writing =
      op.family == Family::Elementwise || op.family == Family::Selection;
  SmallVector<const Tensor*> destinations = c.destinations();
  for (const size_t input : updated_inputs(c, plan)) destinations.push_back(c.tensor(input));
  for (size_t i = 0; i < destinations.size(); ++i) {
    const Tensor& written = *destinations[i];
    const bool resized = i < c.out.size() && written.shape != plan.results[i].shape;
    plan.unspecified |= overlaps_itself(written);
    plan.unspecified |= i < c.out.size() && written.dtype != plan.results[i].dtype;
    if (written.storage.empty()) continue;
    for (const Tensor* other : c.tensors()) {
      if (other == &written || !share_storage(written, *other)) continue;
      const bool safe = reads_before_writing && same_view(written, *other) &&
                        std::ranges::count(destinations, other) == 0;
      plan.unspecified |= resized || (overlap(written, *other) && !safe);
    }
  }
  plan.may_raise |= mixes_devices(c);
  const bool oddly_sparse = !op.hints.sparse && c.any_tensor(&Tensor::sparse);
  plan.unspecified |= oddly_sparse;
  plan.may_raise |=
      oddly_sparse ||
      (!op.hints.named && c.any_tensor([](const Tensor& t) { return !t.names.empty(); }));
}

bool has_mixed_data(const Case& c) {
  std::optional<DType> first;
  for (size_t i = 0; i < c.inputs.size(); ++i) {
    if (!is_data(c, i)) continue;
    if (first.value_or(c.tensor(i)->dtype) != c.tensor(i)->dtype) return true;
    first = c.tensor(i)->dtype;
  }
  return false;
}

// PyTorch promises a sparse product for equal shapes or a scalar, written to a sparse destination.
void plan_sparse(const Case& c, Plan& plan) {
  const Shape& shape = plan.results[0].shape;
  for (const Tensor* tensor : c.tensors()) plan.may_raise |= tensor->shape != shape;
  for (const Tensor* written : c.destinations()) {
    plan.unspecified |=
        !written->sparse || std::ranges::none_of(c.input_tensors(), &Tensor::sparse);
  }
}

// Why the call has no results, if it has none.
std::optional<Plan> without_results(const Operator& op, const Case& c, const Plan& plan) {
  if (std::string why = bad_choice(op, c); !why.empty()) return Plan{.invalid = why};
  if (std::string why = unknown_dtypes(op, c); !why.empty()) return Plan{.meaningless = why};
  if (c.form == Form::InPlace && c.tensor(0)->shape != plan.results[0].shape)
    return Plan{.invalid = "an in-place call cannot resize its tensor"};
  if (!op.promotes && has_mixed_data(c)) return Plan{.meaningless = "the operands' dtypes differ"};
  if (!followers_fit(op, c))
    return Plan{.meaningless = "an operand's shape does not go with the rest"};
  return std::nullopt;
}

void complete_in_place(const Case& c, Plan& plan) {
  const Operator& op = find_operator(c.op);
  if (std::optional<Plan> refused = without_results(op, c, plan)) {
    plan = *std::move(refused);
    return;
  }
  plan_placement(op, c, plan);
  plan_indices(op, c, plan);
  plan.may_raise |= plan.unspecified;
}

}  // namespace

Plan complete(const Case& c, Plan plan) {
  complete_in_place(c, plan);
  return plan;
}

void make_elementwise(const Case& c, DType result, Plan& plan) {
  const SmallVector<const Tensor*> destinations = c.destinations();
  const DType stored = destinations.empty() ? result : destinations[0]->dtype;
  const bool sparse = c.any_tensor(&Tensor::sparse);
  plan.results.resize(1);
  plan.results[0].dtype = stored;
  plan.results[0].shape = loop_lengths(c);
  if (c.form != find_operator(c.op).plain_form()) plan.computed = result;
  if (sparse) plan_sparse(c, plan);
  complete_in_place(c, plan);
  if (!plan.results.empty() && !can_cast(result, stored)) {
    plan.invalid = fmt::format("{} cannot be cast to {}", name(result), name(stored));
    // Only when nothing else about the call could be what the error is for.
    if (!plan.may_raise && !sparse) plan.wording = "can't be cast to the desired output type";
  }
}

}  // namespace opsieve
