#include "properties/edits.h"

#include <algorithm>
#include <utility>

#include "core/value_class.h"
#include "oracles/rules.h"

namespace opsieve {
namespace {

// The tensor's own dimension along an axis of the frame; negative if it has none.
int dim_of(const Tensor& tensor, int axis, const Shape& frame) {
  return axis - (rank_of(frame) - tensor.rank());
}

void clamp_count(Case& c) {
  const Param* count = find_operator(c.op).param(Role::Count);
  if (count == nullptr) return;
  const std::vector<bool> free = free_axes(c);
  const auto axis = std::ranges::find(free, false);
  const int64_t length = axis == free.end() ? 1 : frame_of(c)[axis - free.begin()];
  if (c.args.integer(count->name, 0) > length) c.args.set(count->name, Number::of_int(length));
}

template <typename Edit>
Case edit_along(const Case& c, int axis, Edit edit) {
  const Shape frame = frame_of(c);
  Case result = c;
  for (Tensor* tensor : result.input_tensors()) {
    const int dim = dim_of(*tensor, axis, frame);
    if (dim >= 0 && tensor->shape[dim] > 1) *tensor = edit(*tensor, dim);
  }
  if (find_operator(c.op).plan(c).invalid.empty()) clamp_count(result);
  refit_out(c, result);
  return result;
}

// Renumbers the dimensions that arguments name, for a frame that has lost `axis`.
void renumber_dims(Case& c, int axis, const Layout& input) {
  const int rank = input.rank();
  const auto renumber = [&](int64_t dim) {
    if (dim >= 0) return dim > axis || (dim == rank - 1 && dim > 0) ? dim - 1 : dim;
    return dim + rank < axis || (dim == -rank && rank > 1) ? dim + 1 : dim;
  };
  for (const Param& param : find_operator(c.op).params) {
    if (param.role != Role::Dim && param.role != Role::Dims) continue;
    if (const auto* dim = c.args.get<Number>(param.name))
      c.args.set(param.name, Number::of_int(renumber(dim->integer)));
    if (const auto* listed = c.args.get<Shape>(param.name)) {
      Shape dims = *listed;
      if (dims.size() > 1)
        std::erase_if(dims, [&](int64_t dim) { return wrap_dim(dim, rank) == axis; });
      std::ranges::transform(dims, dims.begin(), renumber);
      c.args.set(param.name, dims);
    }
  }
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

}  // namespace

std::vector<bool> free_axes(const Case& c) {
  const Operator& op = find_operator(c.op);
  const int rank = rank_of(frame_of(c));
  std::vector<bool> free(rank, op.family != Family::Calibration);
  if (const Param* dim = op.param(Role::Dim); dim != nullptr && rank > 0) {
    const int64_t named = c.args.integer(dim->name, std::get<Number>(dim->fallback).integer);
    free[wrap_dim(named, rank).value_or(0)] = false;
  }
  if (const Param* dims = op.param(Role::Dims)) {
    free = named_dims(c.args.find(dims->name), *c.tensor(0)).value_or(free);
    free.flip();
  }
  return free;
}

Shape source_of(const Case& c, const Shape& result_shape, int64_t index) {
  const std::vector<bool> free = free_axes(c);
  const Shape coordinates = coordinates_of(index, result_shape);
  const bool same_rank = coordinates.size() == free.size();
  Shape source(free.size());
  for (size_t axis = 0, next = 0; axis < free.size(); ++axis) {
    if (free[axis]) source[axis] = coordinates.at(same_rank ? axis : next++);
  }
  return source;
}

Case slice_axis(const Case& c, int axis, int64_t start, int64_t length) {
  return edit_along(c, axis, [&](const Tensor& tensor, int dim) {
    const int64_t kept = std::min(length, tensor.shape[dim]);
    return slice(tensor, dim, std::min(start, tensor.shape[dim] - kept), kept);
  });
}

Case erase_stretch(const Case& c, int axis, int64_t start, int64_t length) {
  return edit_along(c, axis, [&](const Tensor& tensor, int dim) {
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
  const Shape frame = frame_of(c);
  Case result = c;
  renumber_dims(result, axis, *c.input_tensors().front());
  for (Tensor* tensor : result.tensors()) {
    const int dim = dim_of(*tensor, axis, frame);
    if (dim >= 0 && tensor->shape[dim] == 1) *tensor = squeeze(*tensor, dim);
  }
  refit_out(c, result);
  return result;
}

std::optional<Case> flatten(const Case& c) {
  const Shape frame = frame_of(c);
  Case result = c;
  for (Tensor* tensor : result.input_tensors()) {
    if (tensor->rank() == 0) continue;
    if (!tensor->contiguous() || (tensor->numel() != 1 && tensor->shape != frame))
      return std::nullopt;
    auto* random = std::get_if<Random>(&tensor->contents.base);
    if (random != nullptr) random->window.strides = {1};
    tensor->shape = {tensor->numel()};
    tensor->strides = {1};
    tensor->names.clear();
  }
  for (const Param& param : find_operator(c.op).params) {
    const auto* dims = c.args.get<Shape>(param.name);
    const bool names_dims = param.role == Role::Dim || param.role == Role::Dims;
    if (names_dims && (dims == nullptr || !dims->empty())) result.args.erase(param.name);
  }
  refit_out(c, result);
  return result;
}

Tensor reshape_like(const Tensor& tensor, const Shape& shape) {
  Tensor result = tensor;
  result.shape = shape;
  result.strides = contiguous_strides(shape);
  result.storage.clear();
  result.host &= shape.empty();
  if (tensor.rank() != result.rank()) {
    result.names.clear();
  } else if (!tensor.contiguous()) {
    int64_t step = std::clamp<int64_t>(std::ranges::min(tensor.strides), 1, 3);
    for (const int d : dims_by_stride(tensor.strides)) {
      result.strides[d] =
          tensor.strides[d] == 0 ? 0 : std::exchange(step, step * std::max<int64_t>(shape[d], 1));
    }
  }
  constexpr int64_t kMaxListed = 64;
  const int64_t count = result.numel();
  if (count > kMaxListed || tensor.numel() == 0) {
    result.contents =
        make_tensor(tensor.dtype, shape, {Random{1, 100, static_cast<uint64_t>(count)}}).contents;
    return result;
  }
  Values values(count);
  for (int64_t i = 0; i < count; ++i) values[i] = tensor.at(i % tensor.numel());
  result.contents = {std::move(values)};
  return result;
}

Case resize(const Case& c, const Shape& frame) {
  const Shape old = frame_of(c);
  Case result = c;
  for (Tensor* tensor : result.input_tensors()) {
    // A broadcast operand stays one.
    Shape shape = tensor->shape == old
                      ? frame
                      : Shape(frame.end() - std::min(tensor->rank(), rank_of(frame)), frame.end());
    for (int back = 1; tensor->shape != old && back <= rank_of(shape); ++back) {
      if (tensor->shape.end()[-back] == 1 && old.end()[-back] != 1) shape.end()[-back] = 1;
    }
    *tensor = reshape_like(*tensor, shape);
  }
  clamp_count(result);
  refit_out(c, result);
  return result;
}

Case expand_inputs(const Case& c) {
  const Shape frame = frame_of(c);
  Case result = c;
  for (Tensor* tensor : result.input_tensors()) {
    const Names names = tensor->names;
    *tensor = expand(*tensor, frame);
    tensor->names = names;
  }
  return result;
}

Case retype(Case c, DType from, DType to) {
  for (Tensor* tensor : c.tensors()) {
    // An index result keeps its dtype.
    const bool is_index = c.out.size() > 1 && tensor == &c.out.back();
    if (tensor->dtype != from || is_index) continue;
    Contents::each_number(tensor->contents, [&](Number& value) { value = carry(value, from, to); });
    *tensor = with_dtype(std::move(*tensor), to);
  }
  return c;
}

Case retype_inputs(const Case& c, DType to) {
  Case result = c;
  for (const Tensor* input : c.input_tensors())
    result = retype(std::move(result), input->dtype, to);
  return result;
}

void refit_out(const Case& before, Case& after) {
  if (after.out.empty()) return;
  const auto shapes = [](Case c) {
    c.form = Form::Function;
    c.out.clear();
    return find_operator(c.op).plan(c).results;
  };
  const std::vector<ResultType> old_results = shapes(before);
  const std::vector<ResultType> results = shapes(after);
  for (size_t i = 0; i < std::min(results.size(), old_results.size()); ++i) {
    if (before.out[i].shape != old_results[i].shape) continue;
    Tensor& out = after.out[i];
    const Shape& shape = results[i].shape;
    const bool fits =
        out.rank() == rank_of(shape) && std::ranges::equal(shape, out.shape, std::less_equal<>());
    if (fits) {
      for (int d = 0; d < out.rank(); ++d) out = slice(out, d, 0, shape[d]);
    } else {
      out.contents = {out.numel() > 0 ? out.at(0) : cast({}, out.dtype)};
      out.shape = shape;
      out.strides = contiguous_strides(shape);
      out.names.clear();
    }
    for (size_t input = 0; input < before.inputs.size(); ++input) {
      const Tensor* twin = after.tensor(input);
      const bool was_twin =
          before.tensor(input) != nullptr && same_view(*before.tensor(input), before.out[i]);
      if (was_twin && twin != nullptr && twin->shape == shape) out = *twin;
    }
  }
}

}  // namespace opsieve
