#include "properties/edit/edits.h"

#include <algorithm>
#include <utility>

#include "core/value_class.h"
#include "ops/pytorch_rules.h"

namespace opsieve {
namespace {

// Calls `visit` with each input and its dimension along an axis, where it has one.
template <typename Visit>
void each_along(Case& c, int axis, Visit visit) {
  const LoopNest loops(c);
  for (size_t i = 0; i < c.inputs.size(); ++i) {
    Tensor* tensor = c.tensor(i);
    for (int dim = 0; tensor != nullptr && dim < tensor->rank(); ++dim) {
      if (loops.axis_of(slot_of(c, i).axes, tensor->rank(), dim) != axis) continue;
      visit(*tensor, dim);
      break;
    }
  }
}

// An invalid call stays as invalid as it was.
Case refitted(const Case& before, Case after, int64_t start = 0) {
  if (find_operator(before.op).plan(before).invalid.empty()) {
    if (start > 0) refit_followers(after, start);
    refit(after);
  }
  refit_out(before, after);
  return after;
}

template <typename Edit>
Case edit_along(const Case& c, int axis, int64_t start, Edit edit) {
  Case result = c;
  each_along(result, axis, [&](Tensor& tensor, int dim) {
    if (tensor.shape[dim] > 1) tensor = edit(tensor, dim);
  });
  return refitted(c, std::move(result), start);
}

double carry_magnitude(double value, DType from, DType to) {
  if (!std::isfinite(value) || value == 0) return value;
  const FloatLimits& source = float_limits(from);
  const FloatLimits& target = float_limits(to);
  const ValueClass kind = class_of(Number::of_float(value), real_dtype(from));
  if (kind == ValueClass::Subnormal)
    return std::copysign(
        std::max(std::abs(value) / source.min_normal * target.min_normal, target.min_subnormal),
        value);
  if (kind == ValueClass::Ordinary) return value;
  const int exponent = std::ilogb(value);
  return std::ldexp(value, exponent * target.min_exponent / source.min_exponent - exponent);
}

Number carry(Number value, DType from, DType to) {
  if (!is_integral(from) && !is_integral(to)) {
    return Number::of_complex(carry_magnitude(value.re, from, to),
                              carry_magnitude(value.im, from, to));
  }
  if (is_integral(to) && class_of(value, from) == ValueClass::Limit) {
    return Number::of_int(value.integer < 0 ? integer_limits(to).min : integer_limits(to).max);
  }
  return value;
}

bool has_answer(const Case& c) {
  const Plan plan = find_operator(c.op).plan(c);
  return !plan.results.empty() && plan.invalid.empty();
}

}  // namespace

Case slice_axis(const Case& c, int axis, int64_t start, int64_t length) {
  Case sliced = edit_along(c, axis, start, [&](const Tensor& tensor, int dim) {
    const int64_t kept = std::min(length, tensor.shape[dim]);
    return slice(tensor, dim, std::min(start, tensor.shape[dim] - kept), kept);
  });
  if (!find_operator(c.op).own) return sliced;
  // Its declaration may allow only a longer slice, which should keep its values too.
  const int64_t allowed = loop_lengths(sliced)[axis];
  if (allowed <= length) return sliced;
  return allowed < loop_lengths(c)[axis] ? slice_axis(c, axis, start, allowed) : c;
}

Case erase_stretch(const Case& c, int axis, int64_t start, int64_t length) {
  return edit_along(c, axis, start, [&](const Tensor& tensor, int dim) {
    if (start + length > tensor.shape[dim] || tensor.numel() == 0) return tensor;
    Tensor result = slice(tensor, dim, 0, tensor.shape[dim] - length);
    const int64_t inner = contiguous_strides(tensor.shape)[dim];
    Values kept;
    for (int64_t i = 0; i < tensor.numel(); ++i) {
      const int64_t along = i / inner % tensor.shape[dim];
      if (along < start || along >= start + length) kept.push_back(tensor.at(i));
    }
    result.contents = {std::move(kept)};
    return result;
  });
}

Case drop_axis(const Case& c, int axis) {
  const LoopNest loops(c);
  if (axis >= loops.batch_rank()) return c;
  Case result = c;
  for (const Param& param : find_operator(c.op).params) {
    if (const auto drop = param.kind->drop_axis)
      drop(param, axis, c.input_tensors()[0]->rank(), result);
  }
  each_along(result, axis, [](Tensor& tensor, int dim) {
    if (tensor.shape[dim] == 1) tensor = squeeze(tensor, dim);
  });
  for (Tensor& out : result.out) {
    const int dim = axis - (loops.batch_rank() - out.rank());
    if (dim >= 0 && out.shape[dim] == 1) out = squeeze(out, dim);
  }
  if (find_operator(c.op).geometry.refit != nullptr) return refitted(c, std::move(result));
  refit_followers(result);
  refit_out(c, result);
  return result;
}

std::optional<Case> flatten(const Case& c) {
  const LoopNest loops(c);
  if (!loops.letters.empty()) return std::nullopt;
  Case result = c;
  for (Tensor* tensor : result.input_tensors()) {
    if (tensor->rank() == 0) continue;
    if (!tensor->contiguous() || (tensor->numel() != 1 && tensor->shape != loops.lengths))
      return std::nullopt;
    auto* random = std::get_if<Random>(&tensor->contents.base);
    if (random != nullptr) random->window.strides = {1};
    tensor->shape = {tensor->numel()};
    tensor->strides = {1};
    tensor->names.clear();
  }
  for (const Param& param : find_operator(c.op).params) {
    if (param.kind->flatten != nullptr) param.kind->flatten(param, result);
  }
  return refitted(c, std::move(result));
}

Case resize(const Case& c, Shape lengths) {
  const Operator& op = find_operator(c.op);
  const LoopNest old(c);
  while (lengths.size() < old.letters.size()) lengths.insert(lengths.begin(), 1);
  const LoopNest loops(op, lengths);
  Case result = c;
  for (size_t i = 0; i < c.inputs.size(); ++i) {
    Tensor* tensor = result.tensor(i);
    if (tensor == nullptr || slot_of(c, i).follows ||
        (slot_of(c, i).ragged && slot_of(c, i).axes.empty()))
      continue;
    const Shape was = old.shape_of(slot_of(c, i).axes);
    Shape shape = loops.shape_of(slot_of(c, i).axes);
    // A broadcast operand stays one.
    if (tensor->shape != was)
      shape.erase(shape.begin(), shape.end() - std::min(tensor->rank(), rank_of(shape)));
    for (int back = 1; tensor->shape != was && back <= std::min(rank_of(shape), rank_of(was));
         ++back) {
      if (tensor->shape.end()[-back] == 1 && was.end()[-back] != 1) shape.end()[-back] = 1;
    }
    *tensor = reshape_like(*tensor, shape);
  }
  refit(result);
  refit_out(c, result);
  return result;
}

Case expand_inputs(const Case& c) {
  const LoopNest loops(c);
  Case result = c;
  for (size_t i = 0; i < c.inputs.size(); ++i) {
    const Slot& slot = slot_of(c, i);
    Tensor* tensor = result.tensor(i);
    if (tensor == nullptr) continue;
    *tensor = expand(*tensor,
                     slot.broadcasts && !slot.follows ? loops.shape_of(slot.axes) : tensor->shape);
    tensor->names = c.tensor(i)->names;
  }
  return result;
}

Case with_structure(Case c) {
  Case fitted = c;
  refit(fitted);
  if (fitted.inputs.size() != c.inputs.size()) return c;
  bool same_call = fitted.args == c.args;
  for (size_t i = 0; i < c.inputs.size(); ++i) {
    Tensor* recorded = c.tensor(i);
    const Tensor* valid = fitted.tensor(i);
    if (recorded == nullptr) continue;
    if (valid == nullptr || valid->dtype != recorded->dtype) {
      same_call = false;
    } else if (valid->shape == recorded->shape && !overlaps_itself(*recorded)) {
      recorded->contents = valid->contents;
    }
  }
  // A shape may follow from values, as in a[mask] = b.
  return same_call && !has_answer(c) && has_answer(fitted) ? fitted : c;
}

Case retype(Case c, DType from, DType to) {
  SmallVector<Tensor*> tensors;
  for (size_t i = 0; i < c.inputs.size(); ++i) {
    if (is_data(c, i)) tensors.push_back(c.tensor(i));
  }
  // A second result holds indices.
  if (!c.out.empty()) tensors.push_back(c.out.data());
  for (Tensor* tensor : tensors) {
    if (tensor->dtype != from) continue;
    Contents::each_number(tensor->contents, [&](Number& value) { value = carry(value, from, to); });
    *tensor = with_dtype(std::move(*tensor), to);
  }
  if (c.is_gradient()) refit_followers(c);
  return c;
}

Case retype_inputs(const Case& c, DType to) {
  Case result = c;
  for (const Tensor* input : data_tensors(c)) result = retype(std::move(result), input->dtype, to);
  return result;
}

}  // namespace opsieve
