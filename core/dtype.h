// The dtypes. Each is one row of kDTypeInfo, from which its limits, its rounding and the way that
// it is loaded and stored all follow.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "core/float_format.h"

namespace opsieve {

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
  Float8E4M3Fn,
  Float8E5M2,
  Float8E4M3Fnuz,
  Float8E5M2Fnuz,
  Float8E8M0Fnu,
};
using DTypes = std::vector<DType>;

// In the order of promotion.
enum class Category : uint8_t { Bool, Integer, Float, Complex };

// What fills the memory around and between a tensor's elements: 16 bits, repeated. In a float
// dtype they read as NaN, so that reading them spoils a result. Storages take the patterns in turn,
// so that copying poison from one storage to another shows too. Most 8-bit floats have only one.
struct Poison {
  uint16_t first;
  uint16_t count;
};

struct DTypeInfo {
  DType dtype;
  std::string_view name;
  std::string_view other_names;  // that are read too, with spaces between
  Category category;
  int bits;
  bool is_signed;
  FloatFormat format;  // of a float, or of each part of a complex number
  DType real;          // the dtype of each part of a complex number; else the dtype itself
  DType working;       // the real dtype in which a careful kernel computes results of this one
  Poison poison;
  uint8_t dlpack_code;  // its DLDataTypeCode
  int release;          // of opsieve, the first that had it
};

inline constexpr auto kDTypeInfo = [] {
  using enum DType;
  using C = Category;
  using E = Encoding;
  constexpr Poison kNans{0x7FF1, 14};
  // clang-format off
  return std::to_array<DTypeInfo>({
  // dtype      name          other names              category   bits signed format    real      working  poison DLPack release
    {Bool,       "bool",       "bool_ boolean",         C::Bool,      8, false, {},       Bool,     Bool,    kNans, 6, 1},
    {UInt8,      "uint8",      "byte u8",               C::Integer,   8, false, {},       UInt8,    UInt8,   kNans, 1, 1},
    {Int8,       "int8",       "char i8",               C::Integer,   8, true,  {},       Int8,     Int8,    kNans, 0, 1},
    {Int16,      "int16",      "short i16",             C::Integer,  16, true,  {},       Int16,    Int16,   kNans, 0, 1},
    {Int32,      "int32",      "int i32",               C::Integer,  32, true,  {},       Int32,    Int32,   kNans, 0, 1},
    {Int64,      "int64",      "long i64",              C::Integer,  64, true,  {},       Int64,    Int64,   kNans, 0, 1},
    {Float16,    "float16",    "half fp16 f16",         C::Float,    16, true,  {5, 10},  Float16,  Float32, kNans, 2, 1},
    {BFloat16,   "bfloat16",   "bf16",                  C::Float,    16, true,  {8, 7},   BFloat16, Float32, kNans, 4, 1},
    {Float32,    "float32",    "float fp32 f32 single", C::Float,    32, true,  {8, 23},  Float32,  Float32, kNans, 2, 1},
    {Float64,    "float64",    "double fp64 f64",       C::Float,    64, true,  {11, 52}, Float64,  Float64, kNans, 2, 1},
    {Complex64,  "complex64",  "cfloat c64",            C::Complex,  64, true,  {8, 23},  Float32,  Float32, kNans, 5, 1},
    {Complex128, "complex128", "cdouble c128",          C::Complex, 128, true,  {11, 52}, Float64,  Float64, kNans, 5, 1},
    {Float8E4M3Fn,   "float8_e4m3fn",   "e4m3fn e4m3",  C::Float, 8, true,  {4, 3, E::Finite},       Float8E4M3Fn,   Float32, {0x7F7F, 1}, 10, 2},
    {Float8E5M2,     "float8_e5m2",     "e5m2",         C::Float, 8, true,  {5, 2},                  Float8E5M2,     Float32, {0x7F7D, 3}, 12, 2},
    {Float8E4M3Fnuz, "float8_e4m3fnuz", "e4m3fnuz",     C::Float, 8, true,  {4, 3, E::UnsignedZero}, Float8E4M3Fnuz, Float32, {0x8080, 1}, 11, 2},
    {Float8E5M2Fnuz, "float8_e5m2fnuz", "e5m2fnuz",     C::Float, 8, true,  {5, 2, E::UnsignedZero}, Float8E5M2Fnuz, Float32, {0x8080, 1}, 13, 2},
    {Float8E8M0Fnu,  "float8_e8m0fnu",  "e8m0fnu e8m0", C::Float, 8, false, {8, 0, E::PowerOfTwo},   Float8E8M0Fnu,  Float32, {0xFFFF, 1}, 14, 2},
  });
  // clang-format on
}();

static_assert(
    [] {
      size_t place = 0;
      for (const DTypeInfo& row : kDTypeInfo) {
        if (static_cast<size_t>(row.dtype) != place++) return false;
      }
      return true;
    }(),
    "a dtype's number is the place of its row");

constexpr const DTypeInfo& info(DType dtype) { return kDTypeInfo[static_cast<size_t>(dtype)]; }
inline std::string name(DType dtype) { return std::string(info(dtype).name); }
constexpr Category category(DType dtype) { return info(dtype).category; }
// In bytes.
constexpr int64_t size_of(DType dtype) { return info(dtype).bits >> 3; }
// Bool counts as integral.
constexpr bool is_integral(DType dtype) { return category(dtype) <= Category::Integer; }
constexpr bool is_complex(DType dtype) { return category(dtype) == Category::Complex; }
constexpr DType real_dtype(DType dtype) { return info(dtype).real; }
constexpr DType working_dtype(DType dtype) { return info(dtype).working; }
// A float that is only stored: kernels compute in a wider one, and round the result.
constexpr bool is_narrow(DType dtype) { return working_dtype(dtype) != real_dtype(dtype); }
// A float of 16 bits.
constexpr bool is_half(DType dtype) { return is_narrow(dtype) && info(dtype).bits == 16; }
// A float of 8 bits. PyTorch casts and copies these, but promotes none, and computes with few.
constexpr bool is_float8(DType dtype) { return is_narrow(dtype) && info(dtype).bits == 8; }

const DTypes& all_dtypes();
// All but the 8-bit floats.
const DTypes& arithmetic_dtypes();
// Those that a user's kernel gets when it names none: the dtypes of release 1, so that a newer
// opsieve never hands it one that it was not written for.
DTypes default_dtypes();
// Takes any letter case and the usual other spellings, such as "torch.half" and "fp16".
DType parse_dtype(std::string_view text);

[[noreturn]] void throw_not_a_float(DType dtype);

inline constexpr auto kFloatLimits = [] {
  std::array<FloatLimits, kDTypeInfo.size()> table{};
  for (const DTypeInfo& row : kDTypeInfo) {
    if (!is_integral(row.dtype)) table[static_cast<size_t>(row.dtype)] = limits_of(row.format);
  }
  return table;
}();

// For a float dtype, or the parts of a complex one.
inline const FloatLimits& float_limits(DType dtype) {
  const FloatLimits& limits = kFloatLimits[static_cast<size_t>(dtype)];
  if (limits.digits == 0) throw_not_a_float(dtype);
  return limits;
}

struct IntegerLimits {
  int64_t min;
  int64_t max;
};
constexpr IntegerLimits integer_limits(DType dtype) {
  const DTypeInfo& row = info(dtype);
  if (row.category == Category::Bool) return {0, 1};
  const auto max = static_cast<int64_t>(UINT64_MAX >> (64 - row.bits + row.is_signed));
  return {row.is_signed ? -max - 1 : 0, max};
}

}  // namespace opsieve
