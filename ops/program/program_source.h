// A program as a Python function, which the worker runs and a repro prints.
#pragma once

#include <functional>

#include "core/case.h"

namespace opsieve {

// How a framework writes one call, in terms of a, b and so on; and a constant among its inputs.
struct Dialect {
  std::function<std::string(const Case& call)> call;
  std::function<std::string(const Case& call, size_t input)> constant;
};
const Dialect& pytorch_dialect();

// "def program(a, b):" and its body. It returns a list.
std::string program_source(const Case& c, const Dialect& dialect = pytorch_dialect());
// One that returns a copy of each tensor that each step reads, with its strides.
std::string source_with_operands(const Case& c);

}  // namespace opsieve
