#include "core/number.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstdlib>

#include "core/text.h"

namespace opsieve {
namespace {

bool identical(double a, double b) {
  return std::signbit(a) == std::signbit(b) && (a == b || (std::isnan(a) && std::isnan(b)));
}

int64_t saturate(double value, DType dtype) {
  const IntegerLimits limits = integer_limits(dtype);
  if (std::isnan(value)) return 0;
  return static_cast<int64_t>(std::clamp<Wide>(value, limits.min, limits.max));
}

}  // namespace

bool Number::operator==(const Number& other) const {
  return kind == other.kind && integer == other.integer && identical(re, other.re) &&
         identical(im, other.im);
}

Number cast_any(const Number& value, DType dtype) {
  if (dtype == DType::Bool) return Number::of_bool(value.real() != 0 || value.im != 0);
  if (is_integral(dtype)) {
    return Number::of_int(value.is_integral() ? wrap_to(value.integer, dtype)
                                              : saturate(value.re, dtype));
  }
  const double re = value.is_integral() ? round_to(value.wide(), dtype) : round_to(value.re, dtype);
  return is_complex(dtype) ? Number::of_complex(re, round_to(value.im, dtype))
                           : Number::of_float(re);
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

Number load(DType dtype, const std::byte* at) {
  if (is_integral(dtype)) return {category(dtype), load_integer(dtype, at)};
  if (!is_complex(dtype)) return Number::of_float(load_float(dtype, at));
  return Number::of_complex(load_float(dtype, at), load_float(dtype, at + size_of(dtype) / 2));
}

void store(const Number& value, DType dtype, std::byte* at) {
  static_assert(std::endian::native == std::endian::little);
  if (is_integral(dtype)) {
    std::memcpy(at, &value.integer, size_of(dtype));
    return;
  }
  store_float(value.re, real_dtype(dtype), at);
  if (is_complex(dtype)) store_float(value.im, real_dtype(dtype), at + size_of(dtype) / 2);
}

}  // namespace opsieve
