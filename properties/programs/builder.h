// Builds a program step by step, and refuses any step that would not be valid.
#pragma once

#include "ops/program/steps.h"
#include "properties/generate/scope.h"

namespace opsieve {

// An operand of a step: a value of the program, a constant, or none.
struct StepInput {
  // NOLINTBEGIN(google-explicit-constructor)
  StepInput(Ref ref) : value(ref) {}
  StepInput(const Number& number) : value(number) {}
  StepInput(int number) : value(Number::of_int(number)) {}
  StepInput(double number) : value(Number::of_float(number)) {}
  StepInput(None none) : value(none) {}
  // NOLINTEND(google-explicit-constructor)

  std::variant<Ref, Number, None> value;
};

inline NamedArg with(const char* name, int64_t value) { return {name, Number::of_int(value)}; }
inline NamedArg with(const char* name, const Shape& value) { return {name, value}; }
inline NamedArg with(const char* name, DType value) { return {name, opsieve::name(value)}; }
inline const NamedArg kKeepdim{"keepdim", Number::of_bool(true)};

// What the builder's methods throw for a step that is not valid, or not in scope.
struct StepRefused {};

class ProgramBuilder {
 public:
  ProgramBuilder(Draw& draw, const Scope& scope);
  ProgramBuilder(const ProgramBuilder&) = delete;
  ProgramBuilder& operator=(const ProgramBuilder&) = delete;
  ~ProgramBuilder() = default;

  // Each of these adds a step, and returns its first result. A name such as "add_" is in place.
  Ref operator()(const std::string& op, const std::vector<StepInput>& inputs, Args args = {});
  Ref join(const std::string& op, const std::vector<Ref>& list, int64_t dim);
  Ref add(Case step);
  // Undoes whatever `build` has added if a step of it is refused.
  bool attempt(const std::function<void()>& build);

  Ref add_input(Input input);
  // A new input with values that keep bounds sharp.
  Ref input(const ResultType& type, const Domain& domain = {});
  // Gives a float input some infinities and NaNs.
  Ref with_special_values(Ref input);
  Ref mask(const Shape& shape) { return input({DType::Bool, shape}); }
  // Of any type, or a float of at least this rank.
  Ref fresh();
  Ref fresh_float(int least_rank);
  // A constant to go with this dtype, or now and then a Python number among the inputs.
  StepInput scalar(DType beside);
  int64_t length();

  // A value to go on from, mostly one of the last.
  Ref recent();
  Ref recent_float(int least_rank);
  // Another value of this type: an earlier one, or a new input.
  Ref like(const ResultType& type);
  // One that broadcasts to it.
  Ref beside(Ref x);

  ResultType type(Ref ref) const { return types.of(ref).type; }
  DType dtype(Ref ref) const { return type(ref).dtype; }
  Shape shape(Ref ref) const { return type(ref).shape; }
  int rank(Ref ref) const { return rank_of(shape(ref)); }
  // After a near miss, a value may lack the dimension. A negative one counts from the end.
  int64_t length(Ref ref, int dim) const;
  // One of its dimensions.
  int dim(Ref ref);
  // A framework other than PyTorch has no writes, no dtype promotion and no numbers for inputs.
  bool is_foreign() const;

  Draw& draw;
  const Scope& scope;
  Case c{.op = kProgram};
  StepTypes types{c};
  std::vector<Ref> values;  // the tensors that steps may read: no indices and no masks of others
  // If it is above 0, the step that takes it to 0 is a near miss of the one asked for.
  int steps_to_near_miss = 0;

 private:
  Shape draw_value_shape(int least_rank);
  void check(const Case& step);

  DType dtype_;
  Shape lengths_;  // few, so that shapes often go together
  int64_t most_elements_;
};

// The first result of a valid call of the operator, that reads `x` if it can. Its other operands
// are earlier values or new inputs; `source` is one that it should read too.
Ref any_step(ProgramBuilder& b, const Operator& op, Ref x, Form form = Form::Function,
             std::optional<Ref> source = {});
Ref step_among(ProgramBuilder& b, const Names& ops, Ref x);

// The step with one thing changed: an argument, a constant, an operand or the operator.
Case near_miss(ProgramBuilder& b, Case step);

}  // namespace opsieve
