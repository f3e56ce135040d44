// An operator is one declaration. docs/architecture.md says how to add one.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "core/outcome.h"
#include "numerics/arithmetic.h"
#include "numerics/tally.h"
#include "ops/aten.h"
#include "ops/geometry/geometry.h"
#include "ops/param.h"
#include "ops/registry.h"
#include "ops/slot.h"

namespace opsieve {

// Those without a remark differ only in how tests, fuzz targets and reports are grouped.
enum class Family : uint8_t {
  // Each element of the result comes from the same place of the broadcast operands. So the shape
  // may be flattened, and a destination may be an input.
  Elementwise,
  Movement,  // each element is a copy
  Reduction,
  Selection,  // it returns values and their indices, where any of equal values is right
  Normalization,
  Contraction,
  Indexing,
  Calibration,
  Lists,  // it does the same to each tensor of some lists: the _foreach_ and fused optimizer calls
  Own,    // a kernel author's operator, or a program: judged by a trace of a reference
};
inline const Names kFamilyNames{"elementwise",   "movement",    "reduction", "selection",
                                "normalization", "contraction", "indexing",  "calibration",
                                "lists",         "own"};

// Kinds of value that are hard for this operator, or that it takes at all.
struct Hints {
  bool quotients = false;  // the second operand divides the first
  bool ties = false;       // operands that are equal or opposite, or nearly, are hard
  bool powers = false;     // the second operand is an exponent, where few integers are of interest
  bool casts = false;      // a value outside the result's dtype has no answer
  bool sparse = false;     // it takes sparse tensors
  bool named = false;      // it takes tensors whose dimensions have names
  bool finite = false;     // the result is unspecified for other data
  // Rounding error grows with the magnitude of the data, and not with that of the result. So large
  // values leave little to check, and come up less often.
  bool amplifies = false;
  // Its bound says little of extreme values, so nearly all its cases have ordinary ones, inside the
  // slots' domains. That goes for every gradient case.
  bool moderate = false;
  // It is a private kernel that does not check its operands, so it gets no call without a meaning.
  bool trusts_caller = false;
  bool random = false;        // it draws random numbers
  bool exact_inputs = false;  // its reference gives no bound for inputs that are only enclosed
  // Value number k of those near which the last operand is hard: the poles, zeros and steps.
  double (*landmark)(int64_t k, const FloatLimits& limits) = nullptr;
};

// What a call should do, as far as that follows from types, shapes and arguments.
struct Plan {
  std::string invalid;       // why it must raise, if it must
  std::string wording;       // what the error must then say
  std::string meaningless;   // why PyTorch gives it no meaning, so that it counts as unsupported
  bool may_raise = false;    // an error is as good as a result
  bool unspecified = false;  // so is any result
  DType common = DType::Float32;  // the dtype that it is computed in
  ResultTypes results;
  Names names;                    // of the results, if they are not the operator's first ones
  std::optional<DType> computed;  // the result's, before it is cast to a destination
  bool may_alias = false;         // the result may be an input
  bool must_alias = false;        // the results are views of the first input
  bool updates = false;           // it writes to the inputs whose slots say so
  std::vector<size_t> written;    // of a program: the inputs that it may write to
};

// Knows what the results of one valid call may be. Most are made by by_formula(), in answers.h.
class Reference {
 public:
  virtual ~Reference() = default;

  // What one element may be, taken alone.
  virtual Accepted accepted(int output, int64_t index) = 0;
  // The results have the dtypes and shapes of the plan. The inputs that it updates follow them.
  virtual void judge(const std::vector<Result>& results, Tally& tally) = 0;
  // For evaluate(). The same tensors come unbounded, and it narrows the elements that it can.
  virtual void enclose(std::vector<EnclosedTensor>& /*results*/) {}
  // Whether these values allow an error.
  virtual bool may_raise() { return false; }
};

// Each member outlives the Reference that is made from it.
struct Context {
  const Case& c;
  const Plan& plan;
  const Staged& staged;
  Accuracy accuracy;
  std::span<const EnclosedTensor>
      expected;  // for Family::Own: what its reference gave for each output
  // For evaluate(): the enclosures of each input's elements, or null. Empty if all are exact.
  std::span<const Enclosure* const> ranges;
  Arithmetic math{plan.common, accuracy, !ranges.empty()};

  InputView input(size_t i) const {
    return {staged.input(i), ranges.empty() ? nullptr : ranges[i]};
  }
  const Shape& shape() const { return plan.results[0].shape; }
  // A profile that allows more than one ULP has no use for a test of a fraction of one.
  bool tests_bias() const {
    return accuracy.random_data && !accuracy.allow_bias && accuracy.ulps <= 1;
  }
};

class Backward;
struct OwnOperator;
using GradientRule = std::function<void(Backward&)>;

// A Python operator, and the arguments that it stands for.
struct Symbol {
  std::string text;
  Args args;
  bool augments = true;  // it has a form such as *=
};

struct Operator {
  std::string name;
  std::string summary;
  Family family = Family::Elementwise;
  std::vector<Slot> slots{Slot{}};
  bool promotes = false;  // its data may be of several dtypes
  Geometry geometry;
  std::vector<Param> params;
  DTypes dtypes;              // that the oracle knows
  Names results{"result"};    // a call may have only the first ones
  bool returns_list = false;  // of any number of results, which are numbered

  std::string function = "torch." + name;  // empty for one that is only ever in place
  // For a call that cannot be spelled as a function of its slots and arguments: see source.h.
  std::function<std::string(const Case&)> source;
  std::string alias;
  std::vector<AtenNames> aten;
  std::vector<Symbol> symbols;
  bool has_method = false;
  bool has_in_place = false;
  bool has_out = false;

  Hints hints;
  std::function<Plan(const Case&)> plan;
  std::function<std::unique_ptr<Reference>(const Context&)> reference;
  GradientRule gradient;  // null if it is not differentiable: see gradient/backward.h
  // The operator whose results ATen's kernels return after this one's: see gradient/saved.h.
  std::string saves;
  // Completes the call with what the device needs and the case leaves implicit.
  std::function<void(const Case&, Staged&)> derive;
  Args options;                 // of the device, where the case does not set them
  int64_t largest = INT64_MAX;  // elements in a generated tensor, if more would take long to judge
  std::shared_ptr<const OwnOperator> own;  // for Family::Own: what its author declared

  // The form of a call that asks for no other.
  Form plain_form() const { return function.empty() ? Form::InPlace : Form::Function; }
  // Null when it has none.
  const Param* param(std::string_view name) const;
};

// An argument as the case gives it, or else its default. None if the operator has no such one.
const Arg& arg_of(const Case& c, std::string_view name);

// The same for one that is a number.
inline const Number& number_of(const Case& c, std::string_view name) {
  return std::get<Number>(arg_of(c, name));
}

inline int64_t integer_of(const Case& c, std::string_view name) {
  return number_of(c, name).integer;
}
inline const Shape& list_of(const Case& c, std::string_view name) {
  return std::get<Shape>(arg_of(c, name));
}

// The place among its operator's slots of an input. The tensors of a list share one.
inline size_t slot_number(const Case& c, size_t input) {
  if (c.is_program()) return 0;
  size_t slot = input;
  for (const InputList& list : c.lists) {
    if (input >= list.first) slot -= std::min(input - list.first, list.count - 1);
  }
  return slot;
}
inline const Slot& slot_of(const Case& c, size_t input) {
  return find_operator(c.op).slots[slot_number(c, input)];
}

// The first input of a slot.
size_t first_input(const Case& c, size_t slot);

// The inputs whose dtype is that of the call's numbers: no masks and no indices.
bool is_data(const Case& c, size_t input);
SmallVector<const Tensor*> data_tensors(const Case& c);

}  // namespace opsieve
