#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace opsieve {

// Workers get these by number: keep DTYPE_NAMES in python/opsieve/wire.py in step.
enum class DType : uint8_t {
  Bool,
  UInt8,
  Int8,
  Int16,
  Int32,
  Int64,
  Float16,
  BFloat16,
  Float32,
  Float64,
  Complex64,
  Complex128,
};
using DTypes = std::vector<DType>;

// In the order of promotion.
enum class Category : uint8_t { Bool, Integer, Float, Complex };

struct DTypeInfo {
  std::string_view name;
  Category category;
  int size;  // in bytes
};

inline constexpr std::array<DTypeInfo, 12> kDTypeInfo{{
    {"bool", Category::Bool, 1},
    {"uint8", Category::Integer, 1},
    {"int8", Category::Integer, 1},
    {"int16", Category::Integer, 2},
    {"int32", Category::Integer, 4},
    {"int64", Category::Integer, 8},
    {"float16", Category::Float, 2},
    {"bfloat16", Category::Float, 2},
    {"float32", Category::Float, 4},
    {"float64", Category::Float, 8},
    {"complex64", Category::Complex, 8},
    {"complex128", Category::Complex, 16},
}};

inline const DTypeInfo& info(DType dtype) { return kDTypeInfo[static_cast<size_t>(dtype)]; }
inline std::string name(DType dtype) { return std::string(info(dtype).name); }
inline Category category(DType dtype) { return info(dtype).category; }
inline int64_t size_of(DType dtype) { return info(dtype).size; }
// Bool counts as integral.
inline bool is_integral(DType dtype) { return category(dtype) <= Category::Integer; }
inline bool is_complex(DType dtype) { return category(dtype) == Category::Complex; }
inline bool is_half(DType dtype) { return dtype == DType::Float16 || dtype == DType::BFloat16; }

// The dtype of each part of a complex dtype; any other dtype itself.
inline DType real_dtype(DType dtype) {
  if (dtype == DType::Complex64) return DType::Float32;
  return dtype == DType::Complex128 ? DType::Float64 : dtype;
}

// The precision in which a careful kernel computes results of a float or complex dtype.
inline DType working_dtype(DType dtype) {
  return is_half(dtype) ? DType::Float32 : real_dtype(dtype);
}

const DTypes& all_dtypes();
// Takes any letter case and the usual other spellings, such as "torch.half" and "fp16".
DType parse_dtype(std::string_view text);

struct FloatLimits {
  int digits;  // of the significand, with the hidden bit
  int min_exponent;
  double unit;  // the unit roundoff, 2^-digits
  double max;
  double min_normal;
  double min_subnormal;
};
// For a float dtype, or the parts of a complex one.
inline const FloatLimits& float_limits(DType dtype) {
  static constexpr std::array<FloatLimits, 4> kLimits{{
      {11, -14, 0x1p-11, 0x1.FFCp15, 0x1p-14, 0x1p-24},
      {8, -126, 0x1p-8, 0x1.FEp127, 0x1p-126, 0x1p-133},
      {24, -126, 0x1p-24, 0x1.FFFFFEp127, 0x1p-126, 0x1p-149},
      {53, -1022, 0x1p-53, 0x1.FFFFFFFFFFFFFp1023, 0x1p-1022, 0x1p-1074},
  }};
  return kLimits.at(static_cast<size_t>(real_dtype(dtype)) - static_cast<size_t>(DType::Float16));
}

struct IntegerLimits {
  int64_t min;
  int64_t max;
};
IntegerLimits integer_limits(DType dtype);

}  // namespace opsieve
