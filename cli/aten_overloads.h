// The overloads of ATen that have an oracle. Operator::aten says which operator has each name.
#pragma once

#include <map>

#include "ops/operator.h"

namespace opsieve {

// From an overload, as in "aten::add.Tensor", to those of `ops` that judge it. A convolution has
// several.
std::map<std::string, Names> aten_overloads(const std::vector<const Operator*>& ops);

}  // namespace opsieve
