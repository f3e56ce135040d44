// The operators that this process knows. None ever moves or is destroyed, so its address can stand
// for it.
#pragma once

#include <list>
#include <string_view>
#include <vector>

namespace opsieve {

struct Operator;
using Operators = std::vector<Operator>;

// The built-in ones in the order of their declarations, then the user's own.
const std::list<Operator>& all_operators();
// All that opsieve declares, with those that were replaced.
const std::vector<const Operator*>& built_in_operators();
// It stands for every program, and is not among those. Nor is the operator that only steps call.
const Operator& program_operator();
// Null unless it is one of those two.
const Operator* unlisted_operator(std::string_view name);
// The operators that a run can have counts for: all, and that of programs.
std::vector<const Operator*> counted_operators();
// Adds one for the rest of the process, before any thread is started. If another has its name, it
// takes that one's place.
const Operator& add_operator(Operator op);
// Null if none has exactly this name.
const Operator* operator_named(std::string_view name);
// While one lives, a name in its thread means the built-in operator, even if a user's own has taken
// that one's place. A reference calls the built-in ones.
class BuiltInNames {
 public:
  BuiltInNames();
  BuiltInNames(const BuiltInNames&) = delete;
  BuiltInNames& operator=(const BuiltInNames&) = delete;
  ~BuiltInNames();
};
// Takes every name of operator_names.h. Throws InputError.
const Operator& find_operator(std::string_view name);

}  // namespace opsieve
