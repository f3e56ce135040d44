#include "core/number.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstdlib>

#include "core/text.h"

namespace opsieve {
Number cast_to_integer(double value, DType dtype) {
  const auto [min, max] = integer_limits(dtype);
  if (std::isnan(value)) return Number::of_int(0);
  return Number::of_int(
      value >= 0x1p63 ? max : std::clamp(static_cast<int64_t>(std::max(value, -0x1p63)), min, max));
}

std::string float_text(double value, DType dtype) {
  if (!std::isfinite(value)) return fmt::format("{}", value);
  // Whole numbers are shown whole: 187, although 190 might round to it too.
  const bool whole = std::abs(value) < 1e9 && value == std::trunc(value);
  const bool exactly = whole || real_dtype(dtype) == DType::Float64 || is_float8(dtype);
  for (int digits = 1; digits <= 9 && !exactly; ++digits) {
    const double shorter = std::strtod(fmt::format("{:.{}g}", value, digits).c_str(), nullptr);
    if (round_to(shorter, dtype) == value) {
      value = shorter;
      break;
    }
  }
  const std::string text = fmt::format("{}", value);
  return text.find_first_of(".e") == std::string::npos ? text + ".0" : text;
}

std::optional<double> parse_non_finite(std::string_view text) {
  const double sign = text.starts_with('-') ? -1 : 1;
  if (text.starts_with('-') || text.starts_with('+')) text.remove_prefix(1);
  const std::string word = lower(text);
  if (word == "nan") return std::copysign(NAN, sign);
  if (word == "inf" || word == "infinity") return sign * INFINITY;
  return std::nullopt;
}

std::string to_text(const Number& value, DType dtype) {
  if (value.kind == Category::Bool && value.integer <= 1) return value.integer ? "True" : "False";
  if (value.is_integral()) return std::to_string(value.integer);
  if (is_integral(dtype)) dtype = DType::Float64;
  if (value.kind == Category::Float) return float_text(value.re, dtype);
  return fmt::format("({}{}{}j)", float_text(value.re, dtype), std::signbit(value.im) ? "" : "+",
                     float_text(value.im, dtype));
}

std::string to_python(const Number& value, DType dtype) {
  const auto part = [&](double x) {
    if (!std::isfinite(x)) return fmt::format("float(\"{}\")", x);
    // PyTorch reaches 16 bits through float32, where a short decimal might round the other way.
    const std::string text = float_text(x, dtype);
    const double read = std::strtod(text.c_str(), nullptr);
    // And it refuses to fill with one that is past the greatest value, however near.
    const bool in_range = std::abs(read) <= float_limits(dtype).max;
    return in_range && round_to(round_to(read, working_dtype(dtype)), dtype) == x ? text
                                                                                  : float_text(x);
  };
  if (value.is_integral()) return to_text(value);
  if (value.kind == Category::Float) return part(value.re);
  return fmt::format("complex({}, {})", part(value.re), part(value.im));
}

double load_float8(DType dtype, const std::byte* at) {
  return decode_narrow(load_as<uint8_t>(at), float_limits(dtype));
}

}  // namespace opsieve
