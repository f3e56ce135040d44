#include "core/rounding.h"

#include <algorithm>

namespace opsieve {

double round_to(Wide value, DType dtype) {
  if (real_dtype(dtype) == DType::Float32) return static_cast<float>(value);
  auto narrow = static_cast<double>(value);
  if (!is_half(dtype)) return narrow;
  // Rounding to odd first keeps the second rounding from meeting a tie that was not there.
  if (std::isfinite(narrow) && narrow != value && (std::bit_cast<uint64_t>(narrow) & 1) == 0) {
    narrow = std::nextafter(narrow, value > narrow ? INFINITY : -INFINITY);
  }
  return round_to_half(narrow, dtype);
}

double next_value(double value, DType dtype, bool up) {
  const double toward = up ? INFINITY : -INFINITY;
  if (real_dtype(dtype) == DType::Float64) return std::nextafter(value, toward);
  if (real_dtype(dtype) == DType::Float32) {
    return std::nextafter(static_cast<float>(value), static_cast<float>(toward));
  }
  if (std::isnan(value) || value == toward) return value;
  if (value == 0) return std::copysign(float_limits(dtype).min_subnormal, toward);
  return from_half_bits(to_half_bits(value, dtype) + ((value > 0) == up ? 1 : -1), dtype);
}

Wide ulp(Wide value, DType dtype) {
  const FloatLimits& limits = float_limits(dtype);
  const double magnitude =
      std::clamp(static_cast<double>(std::abs(value)), limits.min_normal, limits.max);
  const auto power = std::bit_cast<double>(std::bit_cast<uint64_t>(magnitude) >> 52 << 52);
  return Wide{power} * 2 * limits.unit;
}

int64_t wrap_to(int64_t value, DType dtype) {
  switch (dtype) {
    case DType::Bool: return value != 0;
    case DType::UInt8: return static_cast<uint8_t>(value);
    case DType::Int8: return static_cast<int8_t>(value);
    case DType::Int16: return static_cast<int16_t>(value);
    case DType::Int32: return static_cast<int32_t>(value);
    default: return value;
  }
}

uint16_t to_half_bits(double value, DType dtype) {
  const unsigned sign = std::signbit(value) ? 0x8000 : 0;
  const double magnitude = std::abs(value);
  if (std::isnan(value)) return sign | (dtype == DType::BFloat16 ? 0x7FC0 : 0x7E00);
  if (dtype == DType::BFloat16) return std::bit_cast<uint32_t>(static_cast<float>(value)) >> 16;
  if (std::isinf(value)) return sign | 0x7C00;
  if (magnitude < 0x1p-14) return sign | static_cast<unsigned>(magnitude * 0x1p24);
  return sign | ((std::bit_cast<uint64_t>(magnitude) >> 42) - ((1023 - 15) << 10));
}

}  // namespace opsieve
