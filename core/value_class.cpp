#include "core/value_class.h"

#include <algorithm>

namespace opsieve {
namespace {

ValueClass class_of_float(double value, DType dtype) {
  const double magnitude = std::abs(value);
  if (std::isnan(value)) return ValueClass::Nan;
  if (std::isinf(value)) return ValueClass::Infinity;
  if (value == 0) return std::signbit(value) ? ValueClass::NegativeZero : ValueClass::Ordinary;
  if (magnitude < float_limits(dtype).min_normal) return ValueClass::Subnormal;
  // With room for the sum of a few thousand squares, or for a difference of neighbours.
  const double edge = real_dtype(dtype) == DType::Float64 ? 0x1p440 : 0x1p38;
  if (magnitude > edge) return ValueClass::Huge;
  return magnitude * edge < 1 ? ValueClass::Tiny : ValueClass::Ordinary;
}

}  // namespace

ValueClass class_of(const Number& element, DType dtype) {
  if (!is_integral(dtype)) {
    return std::max(class_of_float(element.re, dtype), class_of_float(element.im, dtype));
  }
  const IntegerLimits limits = integer_limits(dtype);
  if (limits.min < 0 && (element.integer == limits.min || element.integer == limits.max)) {
    return ValueClass::Limit;
  }
  return std::abs(element.real()) > 0x1p24 ? ValueClass::Large : ValueClass::Ordinary;
}

ValueClass class_of_scalar(const Number& scalar, const Case& c) {
  // A mask does not decide which dtype the scalar is cast to.
  const SmallVector<const Tensor*> tensors = c.input_tensors();
  const auto data = std::ranges::find_if(tensors, [](auto* t) { return t->dtype != DType::Bool; });
  const DType dtype = data == tensors.end() ? DType::Bool : (*data)->dtype;
  if (is_integral(dtype) && scalar.is_integral()) {
    if (dtype == DType::Bool) return class_of(scalar, DType::Int64);
    const bool fits = wrap_to(scalar.integer, dtype) == scalar.integer;
    return fits ? class_of(scalar, dtype) : ValueClass::BeyondDtype;
  }
  const DType common = is_integral(dtype) ? DType::Float32 : dtype;
  const Number exact = cast(scalar, DType::Complex128);
  const double magnitude = std::max(std::abs(exact.re), std::abs(exact.im));
  const FloatLimits& limits = float_limits(common);
  const bool fits = magnitude == 0 || (magnitude >= limits.min_normal && magnitude <= limits.max);
  return fits || !exact.is_finite() ? class_of(exact, working_dtype(common))
                                    : ValueClass::BeyondDtype;
}

ValueClasses::ValueClasses(const Case& c) {
  const auto add = [&](ValueClass kind) { bits_.set(static_cast<size_t>(kind)); };
  for (const Input& input : c.inputs) {
    if (const auto* scalar = std::get_if<Number>(&input)) add(class_of_scalar(*scalar, c));
  }
  for (const Tensor* read : c.is_gradient() ? c.tensors() : c.input_tensors()) {
    const Tensor& tensor = *read;
    if (tensor.numel() == 0) continue;
    // Most are of a size that is ordinary in every dtype but the 8-bit floats.
    const bool has_room = !is_float8(tensor.dtype) && !is_complex(tensor.dtype);
    const double most = is_integral(tensor.dtype) ? 126 : 0x1p38;
    const auto add_value = [&](const Number& value) {
      const double size = std::abs(value.real());
      add(has_room && size > 0x1p-14 && size <= most ? ValueClass::Ordinary
                                                     : class_of(value, tensor.dtype));
    };
    Contents::each_number(tensor.contents, add_value);
    if (const auto* random = std::get_if<Random>(&tensor.contents.base)) {
      add_value(cast(Number::of_float(random->low), tensor.dtype));
      add_value(cast(Number::of_float(random->high), tensor.dtype));
    }
  }
}

}  // namespace opsieve
