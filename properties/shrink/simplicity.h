// The one order of simplicity that every shrink pass obeys.
#pragma once

#include <array>

#include "core/case.h"

namespace opsieve {

// Compares, in turn: earlier calls, size, unusual features, rank, dtypes, arguments, strides, the
// classes of the values, and the values.
bool simpler(const Case& a, const Case& b);

// What that compares for programs: calls and gradients, steps, operands, operators, unusual
// features, size, arguments and values.
std::array<double, 8> cost_of_program(const Case& c);

// The same up to the values.
bool simpler_in_structure(const Case& a, const Case& b);

// The dtypes, from the one that people use most.
const DTypes& dtypes_by_simplicity();

// 0 for 1, and more the longer and the less ordinary a value is.
double cost_of(const Number& value, DType dtype);

// How a view departs from row-major order.
struct Departures {
  explicit Departures(const Layout& view);

  bool repeats = false;  // a stride of 0
  bool transposed = false;
  bool gaps = false;
};

}  // namespace opsieve
