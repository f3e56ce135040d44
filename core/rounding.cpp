#include "core/rounding.h"

#include <algorithm>

namespace opsieve {

double round_narrow(Wide value, const FloatLimits& format) {
  auto narrow = static_cast<double>(value);
  // Rounding to odd first keeps the second rounding from meeting a tie that was not there.
  if (std::isfinite(narrow) && narrow != value && (std::bit_cast<uint64_t>(narrow) & 1) == 0) {
    const int step = std::abs(value) > std::abs(narrow) ? 1 : -1;
    narrow = std::bit_cast<double>(std::bit_cast<int64_t>(narrow) + step);
  }
  return round_narrow(narrow, format);
}

double next_value(double value, DType dtype, bool up) {
  const double toward = up ? INFINITY : -INFINITY;
  if (real_dtype(dtype) == DType::Float64) return std::nextafter(value, toward);
  if (real_dtype(dtype) == DType::Float32) {
    return std::nextafter(static_cast<float>(value), static_cast<float>(toward));
  }
  if (std::isnan(value) || value == toward) return value;
  const FloatLimits& format = float_limits(dtype);
  if (!format.has_infinity()) {
    const auto step = static_cast<double>(ulp(std::nextafter(value, toward), dtype));
    return round_narrow(up ? value + step : value - step, format);
  }
  if (value == 0) return std::copysign(format.min_subnormal, toward);
  return decode_narrow(encode_narrow(value, format) + ((value > 0) == up ? 1 : -1), format);
}

}  // namespace opsieve
