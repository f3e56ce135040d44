// An operator is one declaration. docs/architecture.md says how to add one.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "core/outcome.h"
#include "oracles/profile.h"
#include "oracles/tally.h"

namespace opsieve {

enum class Family : uint8_t { Elementwise, Reduction, Selection, Calibration };
inline const Names kFamilyNames{"elementwise", "reduction", "selection", "calibration"};

// What an argument means. Generators and the shrinker go by this, never by its name.
enum class Role : uint8_t {
  Flag,
  Choice,      // one of `choices`; any other string makes an invalid call
  Dim,         // one dimension of the input
  Dims,        // none, one or several, by number or name
  Count,       // from 0 to the length of the dimension
  Correction,  // subtracted from the number of elements
  Integer,     // from `low` to `high`
  Real,        // the same
};

struct Param {
  std::string name;
  Role role = Role::Flag;
  Arg fallback;  // its value when it is left out
  bool required = false;
  bool keyword_only = false;
  std::vector<Arg> choices;
  double low = 0;
  double high = 0;
  std::string excludes;  // a parameter that cannot be given with it
};

// A Python operator, and the arguments that it stands for.
struct Symbol {
  std::string text;
  Args args;
};

// Kinds of input that are hard for this operator, or that it takes at all.
struct Hints {
  bool quotients = false;  // the second operand divides the first
  bool sparse = false;
  bool finite = false;  // the result is unspecified for other data
};

struct ResultType {
  DType dtype = DType::Float32;
  Shape shape;
};

// What a call should do, as far as that follows from types, shapes and arguments.
struct Plan {
  std::string invalid;       // why it must raise, if it must
  std::string wording;       // what the error must then say
  std::string meaningless;   // why PyTorch gives it no meaning, so that it counts as unsupported
  bool may_raise = false;    // an error is as good as a result
  bool unspecified = false;  // so is any result
  DType common = DType::Float32;  // the dtype that it is computed in
  std::vector<ResultType> results;
};

// Judges the values of one valid call.
class Reference {
 public:
  virtual ~Reference() = default;

  // What one element may be, taken alone.
  virtual Accepted accepted(int output, int64_t index) = 0;
  // The results have the dtypes and shapes of the plan.
  virtual void judge(const std::vector<Result>& results, Tally& tally) = 0;
  // Whether these values allow an error.
  virtual bool may_raise() { return false; }
};

// Each member outlives the Reference that is made from it.
struct Context {
  const Case& c;
  const Plan& plan;
  const Staged& staged;
  Rules rules;
};

struct Operator {
  std::string name;
  std::string summary;
  Family family = Family::Elementwise;
  int arity = 1;
  std::vector<Param> params;
  DTypes dtypes;
  Names results{"result"};

  std::string function = "torch." + name;
  std::string alias;
  std::vector<Symbol> symbols;
  bool has_method = false;
  bool has_in_place = false;
  bool has_out = false;

  Hints hints;
  std::function<Plan(const Case&)> plan;
  std::function<std::unique_ptr<Reference>(const Context&)> reference;
  // Completes the call with what the device needs and the case leaves implicit.
  std::function<void(const Case&, Staged&)> derive;

  // Null when it has none.
  const Param* param(Role role) const;
  const Param* param(std::string_view name) const;
};

const std::vector<Operator>& all_operators();
// Takes any letter case, an alias, and a prefix such as "torch.". Throws InputError.
const Operator& find_operator(std::string_view name);

}  // namespace opsieve
