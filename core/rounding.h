// Rounding to each dtype, and the bits of the 16-bit floats.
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

inline double round_to_half(double value, DType dtype) {
  if (!std::isfinite(value)) return value;
  const FloatLimits& limits = float_limits(dtype);
  const double magnitude = std::min(std::abs(value), 2 * limits.max);
  const int exponent = static_cast<int>(std::bit_cast<uint64_t>(magnitude) >> 52) - 1023;
  // Adding a power of two whose last bit is the dtype's last bit makes the hardware round there.
  const int last_bit = std::max(exponent, limits.min_exponent) + 1 - limits.digits;
  const auto shifter = std::bit_cast<double>(static_cast<uint64_t>(last_bit + 52 + 1023) << 52);
  const double rounded = (magnitude + shifter) - shifter;
  return std::copysign(rounded > limits.max ? INFINITY : rounded, value);
}

// To the nearest value of a float dtype, ties to even, in a single rounding.
inline double round_to(double value, DType dtype) {
  if (is_half(dtype)) return round_to_half(value, dtype);
  return real_dtype(dtype) == DType::Float32 ? static_cast<float>(value) : value;
}
double round_to(Wide value, DType dtype);

// The neighbour of a representable value, upward if `up`.
double next_value(double value, DType dtype, bool up);

// The spacing of the dtype's values around `value`, never finer than that of its subnormals.
Wide ulp(Wide value, DType dtype);

// Modulo 2^bits; for bool, whether it is not zero.
int64_t wrap_to(int64_t value, DType dtype);

// As two's complement does it.
inline int64_t wrapping_product(int64_t a, int64_t b) {
  return static_cast<int64_t>(static_cast<uint64_t>(a) * static_cast<uint64_t>(b));
}
inline int64_t wrapping_sum(int64_t a, int64_t b) {
  return static_cast<int64_t>(static_cast<uint64_t>(a) + static_cast<uint64_t>(b));
}

// The value must be representable. A NaN keeps its sign alone.
uint16_t to_half_bits(double value, DType dtype);

inline double from_half_bits(uint16_t bits, DType dtype) {
  if (dtype == DType::BFloat16) return std::bit_cast<float>(uint32_t{bits} << 16);
  const uint64_t sign = uint64_t{bits} >> 15 << 63;
  const uint64_t magnitude = bits & 0x7FFFU;
  if (magnitude < 0x400) return std::copysign(magnitude * 0x1p-24, sign != 0 ? -1.0 : 1.0);
  const uint64_t rebias = magnitude >= 0x7C00 ? 2047 - 31 : 1023 - 15;
  return std::bit_cast<double>(sign | ((magnitude << 42) + (rebias << 52)));
}

}  // namespace opsieve
