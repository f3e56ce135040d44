#pragma once

#include <algorithm>
#include <functional>
#include <map>
#include <string>
#include <variant>
#include <vector>

#include "core/args.h"
#include "core/tensor.h"

namespace opsieve {

enum class Form : uint8_t { Function, InPlace, Out };
enum class Spelling : uint8_t { Function, Alias, Method, Operator };

inline const Names kFormNames{"function", "inplace", "out"};
inline const Names kSpellingNames{"function", "alias", "method", "operator"};
inline const std::string& name(Form form) { return kFormNames[static_cast<size_t>(form)]; }
inline const std::string& name(Spelling how) { return kSpellingNames[static_cast<size_t>(how)]; }

// A tensor, a Python number, or an operand left out.
using Input = std::variant<Tensor, Number, None>;

// Neighbouring inputs that are passed as one list, as the first two are in `cat([a, b])`.
struct InputList {
  size_t first;
  size_t count;
  bool operator==(const InputList&) const = default;
};

// A value of a program: a result of one of its steps, or one of its inputs.
struct Ref {
  static constexpr int kInput = -1;
  int step = kInput;
  int index = 0;

  bool is_input() const { return step == kInput; }
  auto operator<=>(const Ref&) const = default;
};

// As a case file and a repro call it: "a", "t3", or "t3_1" for the second result of step 3.
std::string name_of(Ref ref);
std::string input_name(size_t index);

inline constexpr const char* kProgram = "program";  // in place of an operator's name
inline constexpr int64_t kMostSteps = 1000;

// One call of one operator, or of a program, fully described.
struct Case {
  std::string op;
  Args args;
  std::vector<Input> inputs;
  Form form = Form::Function;
  Spelling spelling = Spelling::Function;
  bool positional = false;   // pass arguments by position where the signature allows
  std::vector<Tensor> out;   // as they are before the call
  Args options;              // of the device
  std::vector<Case> before;  // calls that the same worker runs first
  std::string note;
  std::vector<InputList> lists;  // in order, and not overlapping
  Names keywords;  // of the last inputs, which a file gave among `args`; admit() places them
  // A gradient case asks for the gradients of some inputs, given those of the results.
  std::vector<size_t> requires_grad;  // those inputs, ascending
  std::vector<Input> grad_outputs;    // a tensor or None for each result
  // A program is a function of the inputs. docs/programs.md is the manual.
  std::vector<Case> steps;
  std::vector<Ref> returns;
  size_t earlier_calls = 0;     // their inputs follow those of the call that is judged
  std::map<size_t, Ref> reads;  // of a step: what each input is, unless it is a constant

  bool is_program() const { return !steps.empty(); }
  // The inputs of one call of a program.
  size_t arity() const { return inputs.size() / (earlier_calls + 1); }
  bool is_gradient() const { return !grad_outputs.empty(); }
  // The length of the list that starts at an input, or 1.
  size_t list_length(size_t first) const;

  // Null for an input of another kind.
  const Tensor* tensor(size_t input) const { return std::get_if<Tensor>(&inputs.at(input)); }
  Tensor* tensor(size_t input) { return std::get_if<Tensor>(&inputs.at(input)); }
  const Number* number(size_t input) const { return std::get_if<Number>(&inputs.at(input)); }
  bool has(size_t input) const { return !std::holds_alternative<None>(inputs.at(input)); }

  SmallVector<const Tensor*> input_tensors() const;
  SmallVector<Tensor*> input_tensors();
  // The input tensors, then `out`, then the incoming gradients.
  SmallVector<const Tensor*> tensors() const;
  SmallVector<Tensor*> tensors();
  // Whether it holds for one of those. It is for hot code, since it makes no list.
  template <typename Predicate>
  bool any_tensor(Predicate holds) const {
    const auto holds_for = [&](const Input& input) {
      const Tensor* tensor = std::get_if<Tensor>(&input);
      return tensor != nullptr && std::invoke(holds, *tensor);
    };
    return std::ranges::any_of(inputs, holds_for) || std::ranges::any_of(out, holds) ||
           std::ranges::any_of(grad_outputs, holds_for);
  }
  // What the call is meant to write: `out`, or the first input or list of an in-place call.
  SmallVector<const Tensor*> destinations() const;

  // Removes inputs, and keeps `lists` and `requires_grad` true. A list that loses all of its inputs
  // stays, empty.
  void erase_inputs(size_t first, size_t count);

  bool operator==(const Case&) const = default;
};

// The same call, without its gradients.
Case forward_call(Case c);

// Takes a text for each input, and joins those of each list: "[a, b]", "[c]", "d".
Names group_lists(const Names& inputs, const std::vector<InputList>& lists,
                  std::string_view separator = ", ");

// Why its tensors cannot be built as described, or nothing.
std::string layout_error(const Case& c);

}  // namespace opsieve
