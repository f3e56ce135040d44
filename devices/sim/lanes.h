// The arithmetic of one vector lane.
#pragma once

#include <cmath>
#include <csignal>

#include "devices/sim/convert.h"
#include "devices/sim/faults.h"

namespace opsieve::sim {

enum class Opcode : uint8_t { Mul, Div, Trunc, Floor };

struct Lane {
  Opcode opcode;
  DType dtype;
  const Faults& faults;

  // Integers are computed in 64 bits, and wrap when stored.
  int64_t operator()(int64_t a, int64_t b) const {
    if (opcode == Opcode::Mul) return static_cast<int64_t>(static_cast<uint64_t>(a) * b);
    if (b == -1 && a == integer_limits(dtype).min && faults[Fault::DivIntTrap]) std::raise(SIGFPE);
    if (b == 0) return -1;
    if (b == -1) return static_cast<int64_t>(-static_cast<uint64_t>(a));
    if (opcode == Opcode::Trunc && faults[Fault::DivIntFloat32]) {
      return convert<int64_t>(static_cast<float>(a) / static_cast<float>(b));
    }
    const bool adjust = opcode == Opcode::Floor && !faults[Fault::DivFloorNegative];
    return a / b - (adjust && a % b != 0 && (a ^ b) < 0 ? 1 : 0);
  }

  template <std::floating_point T>
  T operator()(T a, T b) const {
    switch (opcode) {
      case Opcode::Mul: return a * b;
      case Opcode::Div: return faults[Fault::DivNewton] ? by_newton(a, b) : a / b;
      case Opcode::Trunc: return std::trunc(faults[Fault::DivReciprocal] ? a * (1 / b) : a / b);
      default: return faults[Fault::DivFloorFormula] ? std::floor(a / b) : floor_divide(a, b);
    }
  }

  // The complex unit works in the next wider type, where nothing overflows.
  template <typename T>
  std::complex<T> operator()(std::complex<T> a, std::complex<T> b) const {
    using Wider = std::complex<std::conditional_t<std::is_same_v<T, float>, double, long double>>;
    return std::complex<T>(opcode == Opcode::Mul ? Wider(a) * Wider(b) : Wider(a) / Wider(b));
  }

 private:
  // A Newton step leaves an error that varies smoothly with the divisor's significand.
  template <typename T>
  T by_newton(T a, T b) const {
    if (dtype != DType::Float32 || !std::isnormal(b)) return a / b;
    int exponent = 0;
    const double off_peak = (std::abs(std::frexp(b, &exponent)) - 0.81) / 0.31;
    const double error = 0x1p-25 * 1.003 * (1 - off_peak * off_peak);
    return static_cast<T>(double{a} / b * (1 - error));
  }

  template <typename T>
  static T floor_divide(T a, T b) {
    const T floor = std::floor(a / b);
    if (!std::isfinite(floor) || floor != a / b) return floor;
    // The quotient was rounded to a whole number. The sign of the remainder says from which side.
    const T remainder = floor == 0 ? a : std::fma(-floor, b, a);
    return remainder != 0 && (remainder < 0) != (b < 0) ? floor - 1 : floor;
  }
};

}  // namespace opsieve::sim
