#include "oracles/rules.h"

#include <algorithm>

namespace opsieve {
namespace {

DType complex_of(DType real) {
  return real_dtype(real) == DType::Float64 ? DType::Complex128 : DType::Complex64;
}

DType python_type(const Number& scalar) {
  constexpr std::array kTypes{DType::Bool, DType::Int64, DType::Float32, DType::Complex64};
  return kTypes[static_cast<size_t>(scalar.kind)];
}

}  // namespace

DType promote(DType a, DType b) {
  if (a > b) std::swap(a, b);
  if (a == DType::UInt8 && b == DType::Int8) return DType::Int16;
  if (a == DType::Float16 && b == DType::BFloat16) return DType::Float32;
  return a == DType::Float64 && is_complex(b) ? DType::Complex128 : b;
}

std::optional<DType> result_type(const Case& c) {
  // Python numbers, 0-dim tensors, other tensors. A weaker tier counts only for its category.
  std::array<std::optional<DType>, 3> tiers;
  for (const Input& input : c.inputs) {
    const auto* tensor = std::get_if<Tensor>(&input);
    const DType dtype = tensor != nullptr ? tensor->dtype : python_type(std::get<Number>(input));
    std::optional<DType>& tier = tiers[tensor == nullptr ? 0 : tensor->rank() == 0 ? 1 : 2];
    tier = promote(tier.value_or(dtype), dtype);
  }
  std::optional<DType> result;
  for (const std::optional<DType>& stronger : tiers) {
    if (!stronger) continue;
    if (!result || category(*stronger) >= category(*result)) {
      result = stronger;
    } else if (is_complex(*result) && category(*stronger) == Category::Float) {
      if (is_half(*stronger)) return std::nullopt;
      result = complex_of(*stronger);
    }
  }
  return result;
}

bool broadcasts(const Case& c) {
  const Shape frame = frame_of(c);
  return std::ranges::all_of(c.input_tensors(), [&](const Tensor* tensor) {
    return std::equal(tensor->shape.rbegin(), tensor->shape.rend(), frame.rbegin(),
                      [](int64_t own, int64_t wanted) { return own == 1 || own == wanted; });
  });
}

std::optional<int> wrap_dim(int64_t dim, int rank) {
  const int count = std::max(rank, 1);
  if (dim < -count || dim >= count) return std::nullopt;
  return static_cast<int>(dim < 0 ? dim + count : dim);
}

std::optional<std::vector<bool>> named_dims(const Arg* dims, const Layout& input) {
  Shape numbers;
  Names names;
  if (const auto* one = std::get_if<Number>(dims)) numbers = {one->integer};
  if (const auto* several = std::get_if<Shape>(dims)) numbers = *several;
  if (const auto* one = std::get_if<std::string>(dims)) names = {*one};
  if (const auto* several = std::get_if<Names>(dims)) names = *several;
  for (const std::string& name : names) {
    const auto found = std::ranges::find(input.names, name);
    if (found == input.names.end()) return std::nullopt;
    numbers.push_back(found - input.names.begin());
  }
  std::vector<bool> named(std::max(input.rank(), 1), numbers.empty());
  for (const int64_t number : numbers) {
    const std::optional<int> dim = wrap_dim(number, input.rank());
    if (!dim || named[*dim]) return std::nullopt;
    named[*dim] = true;
  }
  named.resize(input.rank());
  return named;
}

void plan_placement(const Case& c, Plan& plan) {
  const Operator& op = find_operator(c.op);
  const std::vector<const Tensor*> tensors = c.tensors();
  const std::vector<const Tensor*> destinations = c.destinations();
  for (size_t i = 0; i < destinations.size(); ++i) {
    const Tensor& written = *destinations[i];
    const bool resized = written.shape != plan.results[i].shape;
    plan.unspecified |= overlaps_itself(written);
    for (const Tensor* other : tensors) {
      if (other == &written || !share_storage(written, *other)) continue;
      const bool also_written = std::ranges::count(destinations, other) > 0;
      plan.unspecified |=
          resized || (overlap(written, *other) && (also_written || !same_view(written, *other)));
    }
    plan.may_raise |= written.host;
  }
  for (const Tensor* tensor : tensors) {
    plan.may_raise |= tensor->host && tensor->rank() > 0;
    plan.may_raise |= tensor->sparse && !op.hints.sparse;
    plan.may_raise |= !tensor->names.empty() && op.param(Role::Dims) == nullptr;
  }
  plan.may_raise |= plan.unspecified;
}

}  // namespace opsieve
