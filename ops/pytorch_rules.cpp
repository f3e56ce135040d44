#include "ops/pytorch_rules.h"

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
  for (size_t i = 0; i < c.inputs.size(); ++i) {
    if (c.number(i) == nullptr && !is_data(c, i)) continue;
    const Tensor* tensor = c.tensor(i);
    const DType dtype = tensor != nullptr ? tensor->dtype : python_type(*c.number(i));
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

bool converts(const Number& scalar, DType dtype) {
  if (dtype == DType::Bool) return true;
  if (scalar.im != 0 && !is_complex(dtype)) return false;
  if (is_integral(dtype)) {
    return scalar.wide() >= integer_limits(dtype).min && scalar.wide() <= integer_limits(dtype).max;
  }
  const auto fits = [&](Wide x) {
    return !std::isfinite(x) || std::abs(x) <= float_limits(dtype).max;
  };
  return fits(scalar.wide()) && fits(scalar.im);
}

std::optional<DType> dtype_arg(const Case& c, std::string_view param) {
  const auto* name = std::get_if<std::string>(&arg_of(c, param));
  return name != nullptr ? std::optional(parse_dtype(*name)) : std::nullopt;
}

DTypes dtypes_of(Category least, Category greatest) {
  DTypes dtypes = arithmetic_dtypes();
  std::erase_if(dtypes, [&](DType d) { return category(d) < least || category(d) > greatest; });
  return dtypes;
}

bool mixes_devices(const Case& c) {
  if (!c.any_tensor(&Tensor::host)) return false;
  if (std::ranges::any_of(c.destinations(), &Tensor::host)) return true;
  if (std::ranges::all_of(c.input_tensors(), &Tensor::host)) return !c.out.empty();
  for (size_t i = 0; i < c.inputs.size(); ++i) {
    const Tensor* tensor = c.tensor(i);
    if (tensor != nullptr && tensor->host && (tensor->rank() > 0 || !slot_of(c, i).host))
      return true;
  }
  return false;
}

}  // namespace opsieve
