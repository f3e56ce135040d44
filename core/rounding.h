// Rounding and wrapping to each dtype.
#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <limits>

#include "core/dtype.h"

namespace opsieve {

// Where references are computed. It holds every int64 exactly, and no product or sum of float64
// values overflows or underflows in it.
using Wide = long double;
static_assert(std::numeric_limits<Wide>::digits >= 64 &&
              std::numeric_limits<Wide>::max_exponent >= 16384);

// To the nearest value of a float dtype, ties to even, in a single rounding.
inline double round_to(double value, DType dtype) {
  if (is_narrow(dtype)) return round_narrow(value, float_limits(dtype));
  return real_dtype(dtype) == DType::Float32 ? static_cast<float>(value) : value;
}
double round_narrow(Wide value, const FloatLimits& format);
inline double round_to(Wide value, DType dtype) {
  if (is_narrow(dtype)) return round_narrow(value, float_limits(dtype));
  return real_dtype(dtype) == DType::Float32 ? static_cast<float>(value)
                                             : static_cast<double>(value);
}

// The neighbour of a representable value, upward if `up`.
double next_value(double value, DType dtype, bool up);

// The spacing of the dtype's values around `value`, never finer than that of its subnormals.
inline Wide ulp(Wide value, DType dtype) {
  const FloatLimits& limits = float_limits(dtype);
  const double magnitude =
      std::clamp(static_cast<double>(std::abs(value)), limits.min_normal, limits.max);
  const auto power = std::bit_cast<double>(std::bit_cast<uint64_t>(magnitude) >> 52 << 52);
  return Wide{power} * 2 * limits.unit;
}

// Halfway from a representable value to the next one away from zero. Above the greatest value it is
// where overflow begins. For float32 and narrower.
inline double tie_beyond(double value, DType dtype) {
  return value + std::copysign(static_cast<double>(ulp(value, dtype)) / 2, value);
}

// Modulo 2^bits; for bool, whether it is not zero.
inline int64_t wrap_to(int64_t value, DType dtype) {
  const DTypeInfo& row = info(dtype);
  if (row.category == Category::Bool) return value != 0;
  if (row.category != Category::Integer) return value;
  const int spare = 64 - row.bits;
  const uint64_t at_top = static_cast<uint64_t>(value) << spare;
  return row.is_signed ? static_cast<int64_t>(at_top) >> spare
                       : static_cast<int64_t>(at_top >> spare);
}

// As two's complement does it.
inline int64_t wrapping_product(int64_t a, int64_t b) {
  return static_cast<int64_t>(static_cast<uint64_t>(a) * static_cast<uint64_t>(b));
}
inline int64_t wrapping_sum(int64_t a, int64_t b) {
  return static_cast<int64_t>(static_cast<uint64_t>(a) + static_cast<uint64_t>(b));
}

}  // namespace opsieve
