// From the parameters of a Python function to how it is called in place of an operator.
#pragma once

#include "oracles/kernel.h"

namespace opsieve {

struct Parameter {
  std::string name;
  bool positional = true;
  bool required = true;
};

struct Parameters {
  std::vector<Parameter> listed;
  bool varargs = false;
  bool varkw = false;
};

// An argument that the function lacks is fixed at its default, and an operand that it lacks is left
// out. Throws InputError when the operator cannot do without either.
void bind_parameters(const Operator& op, const Parameters& parameters, Kernel& kernel);
// The same for the arguments and operands that the kernel's expression names.
void bind_expression(const Operator& op, Kernel& kernel);

}  // namespace opsieve
