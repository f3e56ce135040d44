// What follows from a program's steps without running them: each value's dtype and shape, and which
// values may share memory.
#pragma once

#include <set>

#include "ops/operator.h"

namespace opsieve {

inline constexpr const char* kViewAsDtype = "view.dtype";

struct Typed {
  ResultType type;
  Ref memory;              // the first value that it may be a view of
  bool writable = true;    // no two of its elements have one place
  bool is_number = false;  // a Python number among the inputs
};

class StepTypes {
 public:
  // It has seen no step yet. The program may still get more inputs. `call` is 0 for the call that
  // is judged.
  explicit StepTypes(const Case& program, size_t call = 0) : program_(&program), call_(call) {}
  // Of a program that has no error.
  static StepTypes of_all(const Case& program);

  // Returns why the step has no result, or takes it as the next.
  std::string add(const Case& step);
  void keep_first(size_t steps) { steps_.resize(steps); }

  Typed of(Ref ref) const;
  int results_of(int step) const { return static_cast<int>(steps_.at(step).size()); }
  // Of every step.
  ResultTypes results() const;
  // The step as a call. A computed operand is a contiguous tensor of zeros.
  Case call_of(const Case& step) const;

 private:
  const Input& input(Ref ref) const {
    return program_->inputs.at(call_ * program_->arity() + ref.index);
  }
  bool exists(Ref ref) const { return ref.is_input() || ref.index < results_of(ref.step); }
  std::string write_error(const Case& step) const;

  const Case* program_;
  size_t call_;
  std::vector<std::vector<Typed>> steps_;
};

// Why a program cannot run as it is written, or nothing.
std::string program_error(const Case& c);
// Its results, and the inputs that it writes.
Plan plan_program(const Case& c);

// "add", or "add_" in place.
std::string step_name(const Case& step);

}  // namespace opsieve
