// dropout and native_dropout, judged by what is certain whatever mask was drawn.
#include "ops/declarations.h"
#include "ops/gradient/backward.h"
#include "ops/planning.h"
#include "ops/source.h"

namespace opsieve {
namespace {

bool has_mask(const Case& c) { return c.op == "native_dropout"; }
double drop_chance(const Case& c) {
  return c.args.flag("training", true) ? number_of(c, "p").real() : 0;
}

Plan plan_dropout(const Case& c) {
  const Tensor& input = *c.tensor(0);
  const double p = number_of(c, "p").real();
  if (!(p >= 0 && p <= 1))
    return has_mask(c) ? Plan{.meaningless = "p is out of range"}
                       : Plan{.invalid = "p is out of range"};
  Plan plan{.common = input.dtype,
            .results = {{input.dtype, input.shape}},
            .may_alias = drop_chance(c) == 0 || input.numel() == 0};
  // The mask of an empty input has the input's dtype in some versions.
  if (has_mask(c) && input.numel() == 0) return {.meaningless = "the input is empty"};
  if (has_mask(c)) plan.results.push_back({DType::Bool, input.shape});
  return complete(c, std::move(plan));
}

// The mask that the device drew, as far as its outputs show it.
class DropoutMask {
 public:
  // The call's result is output number `result`.
  DropoutMask(const Context& context, Answers& answers, int result)
      : context_(context),
        answers_(answers),
        result_(result),
        input_(dense_input(context, 0)),
        p_(drop_chance(context.c)) {}

  // x / (1 - p), where p is a Python number, and its complement and the reciprocal of that may be
  // stored.
  Enclosure scaled(const Enclosure& x) const {
    if (p_ == 0) return x;
    const Arithmetic steps = context_.math.stepwise();
    return context_.math.mul(
        x, steps.widened({1 / (1 - p_)}, 1 / (1 - p_),
                         3 + 2 * context_.math.working().unit / steps.working().unit / (1 - p_)));
  }

  // Nothing where the outputs do not tell.
  std::optional<bool> is_kept(int64_t index) const {
    if (p_ == 0 || p_ == 1) return p_ == 0;
    const std::optional<Number> got = answers_.got(index, result_ + has_mask(context_.c));
    if (!got || has_mask(context_.c)) return got ? std::optional(got->integer != 0) : std::nullopt;
    const Enclosure x = context_.math.read(input_[index]);
    return x.is_finite() && !x.contains_zero() ? std::optional(got->re != 0) : std::nullopt;
  }

  // For the true values, a mask that is spread evenly stands for a random one.
  bool is_typically_kept(int64_t index) const {
    return std::floor((index + 1) * (1 - p_)) > std::floor(index * (1 - p_));
  }

  // A dropped value is multiplied by zero, or replaced by it.
  void answer(int64_t index, const Enclosure& x, std::optional<bool> kept, int output) const {
    Accepted& accepted = answers_.begin();
    const DType dtype = context_.plan.common;
    for (const bool keeps : {is_typically_kept(index), !is_typically_kept(index)}) {
      if (kept.value_or(keeps) == keeps)
        accepted.add_enclosure(
            keeps ? scaled(x) : Enclosure{.or_nan = !x.is_finite(), .either_zero = true}, dtype,
            dtype);
    }
    answers_.end(index, output);
  }

  void answer_results() const {
    const int64_t too_far = first_implausible();
    for (int64_t i = 0; i < input_.size(); ++i) {
      const std::optional<bool> kept = i == too_far ? !*is_kept(i) : is_kept(i);
      const bool open = p_ > 0 && p_ < 1 && i != too_far;
      answer(i, context_.math.read(input_[i]),
             has_mask(context_.c) ? is_kept(i)
             : open               ? std::nullopt
                                  : kept,
             result_);
      if (!has_mask(context_.c)) continue;
      Accepted& accepted = answers_.begin();
      accepted.add_cast(Number::of_bool(kept.value_or(is_typically_kept(i))), DType::Bool);
      if (!kept) accepted.add_integer(!is_typically_kept(i));
      answers_.end(i, result_ + 1);
    }
  }

 private:
  // The element at which too many have been kept or dropped, or -1. By Hoeffding's inequality, n
  // fair draws are more than √(18·n) from their mean with a chance under 2·exp(-36) = 5e-16.
  int64_t first_implausible() const {
    std::array<Wide, 2> counts{};
    Wide known = 0;
    for (int64_t i = 0; i < input_.size(); ++i) known += is_kept(i).has_value();
    for (int64_t i = 0; i < input_.size(); ++i) {
      const std::optional<bool> kept = is_kept(i);
      if (kept && ++counts[*kept] > known * (*kept ? 1 - p_ : p_) + std::sqrt(18 * known)) return i;
    }
    return -1;
  }

  const Context& context_;
  Answers& answers_;
  int result_;
  DenseInput input_;
  Wide p_;
};

void differentiate_dropout(Backward& call) {
  const DropoutMask mask(call.forward, call.answers, 1);
  for (const int64_t index : call.elements(0, 0))
    mask.answer(index, call.grad(index), mask.is_kept(index), 0);
  mask.answer_results();
}

Operator dropout(const char* name, Names results, const char* source) {
  return {
      .name = name,
      .summary = "a / (1 - p), with each element zeroed with probability p",
      .family = Family::Normalization,
      .geometry = {.slices_agree = false},
      .params = {real_param("p", {0.5, 0.1, 0.1, 0.25, 0.9, 0, 1}), flag_param("training", true)},
      .dtypes = float_dtypes(),
      .results = std::move(results),
      .source = spelled(source),
      .aten = {{name, renaming("train=training")}},
      .hints = {.random = true, .exact_inputs = true},
      .plan = plan_dropout,
      .reference = by_formula([](const Context& context, Answers& answers) {
        DropoutMask(context, answers, 0).answer_results();
      }),
      .gradient = differentiate_dropout,
      .largest = kLargestEnclosed};
}

void native_dropout_backward(const Context& context, Answers& answers) {
  const Enclosure scale = context.math.scalar(number_of(context.c, "scale").wide());
  BroadcastReader grads(context, 0, context.shape());
  BroadcastReader mask(context, 1, context.shape());
  for (int64_t i = 0, count = numel(context.shape()); i < count; ++i) {
    const Enclosure grad = context.math.read(grads.next());
    answers.real(i, mask.next().value.integer != 0
                        ? context.math.mul(grad, scale)
                        : Enclosure{.or_nan = !grad.is_finite(), .either_zero = true});
  }
}

}  // namespace

Operators dropout_operators() {
  return {
      dropout("dropout", {"result"}, "torch.nn.functional.dropout({input}, {p}, {training})"),
      dropout("native_dropout", {"result", "mask"},
              "torch.native_dropout({input}, {p}, {training})"),
      {.name = "native_dropout_backward",
       .summary = "a * scale where b is true, else 0",
       .family = Family::Normalization,
       .slots = {{.name = "grad_output"}, {.name = "mask", .dtypes = {DType::Bool}}},
       .params = {required(real_param("scale", {2, 1 / 0.9, 1, 10}))},
       .dtypes = float_dtypes(),
       .source = spelled("torch.ops.aten.native_dropout_backward({grad_output}, {mask}, {scale})"),
       .hints = {.trusts_caller = true},
       .plan =
           [](const Case& c) {
             return conforms(c) ? returning(c, c.tensor(0)->dtype, c.tensor(0)->shape)
                                : Plan{.meaningless = kBadShapes.invalid};
           },
       .reference = by_formula(native_dropout_backward)},
  };
}

}  // namespace opsieve
