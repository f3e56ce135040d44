// For Operator::source: a call as Python, with its inputs named a, b and so on.
#pragma once

#include <functional>
#include <string>

#include "core/case.h"

namespace opsieve {

// Fills in a pattern such as "torch.flip({input}, {dims})". The name of a slot stands for its input
// or list, and that of an argument for its value. {_} is "_" in an in-place call, and {out} is
// ", out=out" in a call that has one.
std::string filled_in(const std::string& pattern, const Case& c);

// For an operator whose in-place form is a method: torch.name(a, arguments) or a.name_(arguments).
std::function<std::string(const Case&)> spelled_with_method(const std::string& arguments);

inline std::function<std::string(const Case&)> spelled(std::string pattern) {
  return [pattern = std::move(pattern)](const Case& c) { return filled_in(pattern, c); };
}

}  // namespace opsieve
