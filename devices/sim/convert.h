// The chip's load and store units: between each dtype in memory and the types of its registers.
#pragma once

#include <bit>
#include <complex>
#include <cstring>

#include "core/dtype.h"

namespace opsieve::sim {

float widen(uint16_t bits, DType dtype);
// To the nearest 16-bit float, ties to even.
uint16_t narrow(float value, DType dtype);

// The bits of an 8-bit float, which are no integer.
enum class Float8 : uint8_t {};
float widen(Float8 bits, DType dtype);
// To the nearest value, ties to even. Only float8_e4m3fn saturates.
Float8 narrow_to_float8(float value, DType dtype);

// A float32 after a trip through memory of this dtype.
inline float stored_as(float value, DType dtype) {
  return is_half(dtype) ? widen(narrow(value, dtype), dtype) : value;
}

template <typename T>
inline constexpr bool kIsComplex = requires(T value) { value.imag(); };

template <typename To, typename From>
To convert(From value) {
  if constexpr (kIsComplex<To> && kIsComplex<From>) {
    return To(value);
  } else if constexpr (kIsComplex<To>) {
    return To(static_cast<typename To::value_type>(value));
  } else if constexpr (kIsComplex<From>) {
    return convert<To>(value.real());
  } else if constexpr (std::is_integral_v<To> && !std::is_integral_v<From>) {
    return value >= -0x1p63 && value < 0x1p63 ? static_cast<To>(static_cast<int64_t>(value)) : 0;
  } else {
    return static_cast<To>(value);
  }
}

// Calls `visit` with a value of the C++ type that holds the dtype's bits.
template <typename Visit>
auto with_memory_type(DType dtype, Visit visit) {
  switch (dtype) {
    case DType::Bool:
    case DType::UInt8: return visit(uint8_t{});
    case DType::Int8: return visit(int8_t{});
    case DType::Int16: return visit(int16_t{});
    case DType::Int32: return visit(int32_t{});
    case DType::Int64: return visit(int64_t{});
    case DType::Float16:
    case DType::BFloat16: return visit(uint16_t{});
    case DType::Float32: return visit(float{});
    case DType::Float64: return visit(double{});
    case DType::Complex64: return visit(std::complex<float>{});
    case DType::Float8E4M3Fn:
    case DType::Float8E5M2:
    case DType::Float8E4M3Fnuz:
    case DType::Float8E5M2Fnuz:
    case DType::Float8E8M0Fnu: return visit(Float8{});
    case DType::Complex128: break;  // no default, so that the compiler warns of a new dtype
  }
  return visit(std::complex<double>{});
}

template <typename Register>
Register read(DType dtype, const std::byte* at) {
  return with_memory_type(dtype, [&]<typename Memory>(Memory bits) {
    std::memcpy(&bits, at, sizeof bits);
    if constexpr (std::is_same_v<Memory, uint16_t> || std::is_same_v<Memory, Float8>) {
      return convert<Register>(widen(bits, dtype));
    } else {
      return convert<Register>(bits);
    }
  });
}

template <typename Register>
void write(Register value, DType dtype, std::byte* at) {
  with_memory_type(dtype, [&]<typename Memory>(Memory bits) {
    if constexpr (std::is_same_v<Memory, uint16_t>) {
      bits = narrow(convert<float>(value), dtype);
    } else if constexpr (std::is_same_v<Memory, Float8>) {
      bits = narrow_to_float8(convert<float>(value), dtype);
    } else {
      bits = dtype == DType::Bool ? Memory(value != Register{}) : convert<Memory>(value);
    }
    std::memcpy(at, &bits, sizeof bits);
  });
}

}  // namespace opsieve::sim
