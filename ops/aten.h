// From a call as PyTorch's dispatcher shows it to a call of one of our operators.
#pragma once

#include <functional>
#include <string>

#include "core/case.h"
#include "core/error.h"

namespace opsieve {

// Some of ATen's names for an operator. Its own name needs no entry unless it needs translating.
struct AtenNames {
  std::string names;  // with spaces between, and with no overload or trailing '_'
  // Rewrites the arguments, which are all by name, with `self` as "input". `c.op` is ATen's name.
  // Returns false if this call is not one of the operator, as a convolution may have any rank.
  std::function<bool(Case& c)> translate;
  bool moves_args = false;  // so a case file cannot use the name before the operator's arguments
};

// For `translate`. An argument is a tensor or anything else, and may be absent.
void rename_arg(Case& c, const std::string& from, const std::string& to);
const Tensor* tensor_arg(const Case& c, const std::string& name);
Tensor* tensor_arg(Case& c, const std::string& name);
void erase_args(Case& c, const Names& names);
// Adds an operand of which ATen is given only the shape.
void add_placeholder(Case& c, const std::string& name, DType dtype, const Shape& shape);
// A `translate` that only renames and drops, as in "indices=index sparse=".
std::function<bool(Case&)> renaming(const std::string& changes);
// ATen numbers the choices of some arguments.
void name_choice(Case& c, const std::string& name, const Names& choices);
inline bool name_reduction(Case& c) {
  name_choice(c, "reduction", {"none", "mean", "sum"});
  return true;
}

struct NoSuchOperator : InputError {
  NoSuchOperator() : InputError("no such operator") {}
};

// Throws InputError if no operator takes it.
Case from_aten(const Case& call);

}  // namespace opsieve
