#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <optional>
#include <string>

#include "core/dtype.h"
#include "core/rounding.h"

namespace opsieve {

// An element of a tensor, or a Python number: 2 and 2.0 differ.
struct Number {
  Category kind = Category::Integer;
  int64_t integer = 0;  // for Bool and Integer
  double re = 0;        // for Float and Complex
  double im = 0;

  static Number of_bool(bool value) { return {Category::Bool, value}; }
  static Number of_int(int64_t value) { return {Category::Integer, value}; }
  static Number of_float(double value) { return {Category::Float, 0, value}; }
  static Number of_complex(double re, double im) { return {Category::Complex, 0, re, im}; }

  bool is_integral() const { return kind <= Category::Integer; }
  bool is_finite() const { return std::isfinite(re) && std::isfinite(im); }
  // The real part, exactly.
  Wide wide() const { return is_integral() ? static_cast<Wide>(integer) : re; }
  double real() const { return is_integral() ? static_cast<double>(integer) : re; }

  // Identity, not arithmetic equality: -0.0 is not 0.0, and NaN is a NaN of the same sign.
  bool operator==(const Number& other) const {
    const auto identical = [](double a, double b) {
      return std::signbit(a) == std::signbit(b) && (a == b || (std::isnan(a) && std::isnan(b)));
    };
    return kind == other.kind && integer == other.integer && identical(re, other.re) &&
           identical(im, other.im);
  }
};

// It truncates and saturates.
Number cast_to_integer(double value, DType dtype);
// Floats round, and integers wrap.
inline Number cast(const Number& value, DType dtype) {
  if (dtype == DType::Bool) return Number::of_bool(value.real() != 0 || value.im != 0);
  if (is_integral(dtype)) {
    return value.is_integral() ? Number::of_int(wrap_to(value.integer, dtype))
                               : cast_to_integer(value.re, dtype);
  }
  const double re = value.is_integral() ? round_to(value.wide(), dtype) : round_to(value.re, dtype);
  return is_complex(dtype) ? Number::of_complex(re, round_to(value.im, dtype))
                           : Number::of_float(re);
}

// The shortest decimal that rounds to `value` in the float dtype: "0.1", "3.0", "1e+20", "-nan".
// An 8-bit float is written exactly, since 0.3 would be a misleading name for 0.3125.
std::string float_text(double value, DType dtype = DType::Float64);
// Reads "nan", "-inf", "Infinity" and the like.
std::optional<double> parse_non_finite(std::string_view text);
// As Python prints it, with no more digits than `dtype` needs.
std::string to_text(const Number& value, DType dtype = DType::Float64);
// The same as Python source, where NaN and infinity have no literals.
std::string to_python(const Number& value, DType dtype = DType::Float64);

static_assert(std::endian::native == std::endian::little);

template <typename T>
T load_as(const std::byte* at) {
  T value;
  std::memcpy(&value, at, sizeof value);
  return value;
}

inline int64_t load_integer(DType dtype, const std::byte* at) {
  const DTypeInfo& row = info(dtype);
  if (row.bits == 64) return load_as<int64_t>(at);
  if (row.bits == 32) return row.is_signed ? int64_t{load_as<int32_t>(at)} : load_as<uint32_t>(at);
  if (row.bits == 16) return row.is_signed ? int64_t{load_as<int16_t>(at)} : load_as<uint16_t>(at);
  return row.is_signed ? int64_t{load_as<int8_t>(at)} : load_as<uint8_t>(at);
}

// Calls `visit<dtype>()` if the dtype is a 16-bit float, and else `otherwise()`. The row is then a
// constant, so loading and storing compile to what one would write by hand for that format.
template <size_t kRow = 0, typename Visit, typename Otherwise>
[[gnu::always_inline]] inline auto if_half(DType dtype, Visit visit, Otherwise otherwise) {
  if constexpr (kRow == kDTypeInfo.size()) {
    return otherwise();
  } else {
    constexpr DType kDType = kDTypeInfo[kRow].dtype;
    if constexpr (is_half(kDType)) {
      if (dtype == kDType) return visit.template operator()<kDType>();
    }
    return if_half<kRow + 1>(dtype, visit, otherwise);
  }
}

double load_float8(DType dtype, const std::byte* at);

// An element of a float dtype, or the real part of a complex one.
[[gnu::always_inline]] inline double load_float(DType dtype, const std::byte* at) {
  if (dtype == DType::Float32) [[likely]]
    return load_as<float>(at);
  return if_half(
      dtype,
      [=]<DType kDType>() { return decode_narrow(load_as<uint16_t>(at), float_limits(kDType)); },
      [=] {
        if (size_of(dtype) == 1) [[unlikely]]
          return load_float8(dtype, at);
        return real_dtype(dtype) == DType::Float32 ? load_as<float>(at) : load_as<double>(at);
      });
}

template <typename T>
void store_as(T value, std::byte* at) {
  std::memcpy(at, &value, sizeof value);
}

// The value must already be rounded to the float dtype.
[[gnu::always_inline]] inline void store_float(double value, DType dtype, std::byte* at) {
  if_half(
      dtype,
      [=]<DType kDType>() { store_as<uint16_t>(encode_narrow(value, float_limits(kDType)), at); },
      [=] {
        if (size_of(dtype) == 1)
          return store_as<uint8_t>(encode_narrow(value, float_limits(dtype)), at);
        dtype == DType::Float32 ? store_as(static_cast<float>(value), at) : store_as(value, at);
      });
}

inline Number load(DType dtype, const std::byte* at) {
  if (is_integral(dtype)) return {category(dtype), load_integer(dtype, at)};
  if (!is_complex(dtype)) return Number::of_float(load_float(dtype, at));
  if (dtype == DType::Complex64)
    return Number::of_complex(load_as<float>(at), load_as<float>(at + 4));
  return Number::of_complex(load_as<double>(at), load_as<double>(at + 8));
}

// The value must already be cast to the dtype.
inline void store(const Number& value, DType dtype, std::byte* at) {
  if (!is_integral(dtype)) {
    store_float(value.re, real_dtype(dtype), at);
    if (is_complex(dtype)) store_float(value.im, real_dtype(dtype), at + size_of(dtype) / 2);
    return;
  }
  switch (size_of(dtype)) {
    case 1: return store_as<uint8_t>(value.integer, at);
    case 2: return store_as<uint16_t>(value.integer, at);
    case 4: return store_as<uint32_t>(value.integer, at);
    default: return store_as(value.integer, at);
  }
}

}  // namespace opsieve
