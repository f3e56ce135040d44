#include "devices/sim/convert.h"

#include <algorithm>

namespace opsieve::sim {
namespace {

uint32_t shift_right_to_even(uint32_t bits, int shift) {
  const uint32_t half = 1U << (shift - 1);
  return (bits + half - 1 + (bits >> shift & 1)) >> shift;
}

}  // namespace

float widen(uint16_t bits, DType dtype) {
  if (dtype == DType::BFloat16) return std::bit_cast<float>(static_cast<uint32_t>(bits) << 16);
  const uint32_t sign = (bits & 0x8000U) << 16;
  const uint32_t shifted = (bits & 0x7FFFU) << 13;
  if ((bits & 0x7C00) == 0x7C00) return std::bit_cast<float>(sign | 0x7F800000 | shifted);
  // Read with float32's bias, the value is 2^112 too small, subnormals included.
  return std::bit_cast<float>(sign | shifted) * 0x1p112F;
}

uint16_t narrow(float value, DType dtype) {
  const auto bits = std::bit_cast<uint32_t>(value);
  const uint32_t sign = bits >> 16 & 0x8000;
  const uint32_t magnitude = bits & 0x7FFFFFFF;
  if (magnitude > 0x7F800000) return sign | 0x7FFF;
  if (dtype == DType::BFloat16) return sign | shift_right_to_even(magnitude, 16);
  const int exponent = static_cast<int>(magnitude >> 23) - 127;
  if (exponent < -25) return sign;
  if (exponent < -14)
    return sign | shift_right_to_even((magnitude & 0x7FFFFF) | 0x800000, -1 - exponent);
  return sign | std::min(shift_right_to_even(magnitude - (112U << 23), 13), 0x7C00U);
}

}  // namespace opsieve::sim
