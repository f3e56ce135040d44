#include "core/dtype.h"

#include <cmath>
#include <map>

#include "core/text.h"

namespace opsieve {

const DTypes& all_dtypes() {
  static const DTypes all = [] {
    DTypes result;
    for (size_t i = 0; i < kDTypeInfo.size(); ++i) result.push_back(static_cast<DType>(i));
    return result;
  }();
  return all;
}

DType parse_dtype(std::string_view text) {
  using enum DType;
  static const std::map<std::string, DType> kOtherSpellings{
      {"bool_", Bool},    {"boolean", Bool},       {"byte", UInt8},
      {"u8", UInt8},      {"char", Int8},          {"i8", Int8},
      {"short", Int16},   {"i16", Int16},          {"int", Int32},
      {"i32", Int32},     {"long", Int64},         {"i64", Int64},
      {"half", Float16},  {"fp16", Float16},       {"f16", Float16},
      {"bf16", BFloat16}, {"float", Float32},      {"fp32", Float32},
      {"f32", Float32},   {"single", Float32},     {"double", Float64},
      {"fp64", Float64},  {"f64", Float64},        {"cfloat", Complex64},
      {"c64", Complex64}, {"cdouble", Complex128}, {"c128", Complex128}};
  std::string spelled = lower(text);
  for (const std::string_view prefix : {"torch.", "np.", "numpy."}) {
    if (spelled.starts_with(prefix)) spelled.erase(0, prefix.size());
  }
  if (const auto other = kOtherSpellings.find(spelled); other != kOtherSpellings.end()) {
    return other->second;
  }
  Names names;
  for (const DType dtype : all_dtypes()) names.push_back(name(dtype));
  return static_cast<DType>(choose("dtype", spelled, names));
}

IntegerLimits integer_limits(DType dtype) {
  if (dtype == DType::Bool) return {0, 1};
  if (dtype == DType::UInt8) return {0, 255};
  const int64_t max = INT64_MAX >> (64 - 8 * size_of(dtype));
  return {-max - 1, max};
}

}  // namespace opsieve
