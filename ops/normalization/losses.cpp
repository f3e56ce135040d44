// nll_loss, cross_entropy, mse_loss and binary_cross_entropy_with_logits.
#include "numerics/exponentials.h"
#include "ops/declarations.h"
#include "ops/geometry/index.h"
#include "ops/gradient/pointwise.h"
#include "ops/normalization/softmax.h"
#include "ops/planning.h"

namespace opsieve {
namespace {

Plan plan_nll_loss(const Case& c) {
  const Tensor& input = *c.tensor(0);
  if (input.rank() == 0) return kBadShapes;
  Shape losses = input.shape;
  losses.erase(losses.begin() + (input.rank() > 1 ? 1 : 0));
  const Shape classes{input.shape[input.rank() > 1 ? 1 : 0]};
  if (input.rank() == 1 && c.tensor(1)->rank() > 0)
    return {.meaningless = "one sample has a 0-dim target"};
  if (c.tensor(1)->shape != losses || (c.has(2) && c.tensor(2)->shape != classes))
    return input.numel() > 0 ? kBadShapes : Plan{.meaningless = kBadShapes.invalid};
  const double smoothing = c.args.real("label_smoothing", 0);
  if (!(smoothing >= 0 && smoothing <= 1))
    return {.meaningless = "label_smoothing is out of range"};
  if (classes[0] == 0) return {.meaningless = "there are no classes"};
  return returning(c, input.dtype, arg_of(c, "reduction") == Arg("none") ? losses : Shape{});
}

bool has_reduction(const Case& c, const char* reduction) {
  return arg_of(c, "reduction") == Arg(reduction);
}

// The samples of a loss over classes, each with a row of the input and a target.
struct Samples {
  explicit Samples(const Context& context)
      : math(context.math),
        rows(context.input(0), class_dim(*context.c.tensor(0))),
        targets(context.staged.input(1)),
        weights(dense_input(context, 2)),
        ignored(integer_of(context.c, "ignore_index")),
        inner(targets.shape.empty() ? 1 : numel({targets.shape.begin() + 1, targets.shape.end()})) {
  }

  static std::vector<bool> class_dim(const Tensor& input) {
    std::vector<bool> along(input.rank());
    along[input.rank() > 1 ? 1 : 0] = true;
    return along;
  }

  // -1 if it is ignored.
  int64_t target(int64_t sample) const {
    return targets.at(sample).integer == ignored ? -1 : targets.at(sample).integer;
  }
  int64_t place(int64_t sample, int64_t label) const {
    return (sample / inner * rows.length() + label) * inner + sample % inner;
  }
  Enclosure weight(int64_t label) const {
    return weights.empty() ? Enclosure{1} : math.read(weights[label]);
  }
  // What a mean divides by.
  Enclosure total_weight() const {
    Sum sum(math);
    for (int64_t sample = 0; sample < rows.count(); ++sample) {
      if (target(sample) >= 0) sum.add(weight(target(sample)));
    }
    return sum.total();
  }

  const Arithmetic& math;
  Rows rows;
  View targets;
  DenseInput weights;
  int64_t ignored;
  int64_t inner;
};

// Answers for each sample's `loss`, or for their sum or mean.
void reduce_samples(const Context& context, const Samples& samples, Answers& answers, auto loss_of,
                    bool in_steps) {
  const Arithmetic& math = context.math;
  Sum losses(math, samples.rows.count());
  for (int64_t i = 0; i < samples.rows.count(); ++i) {
    Enclosure loss = samples.target(i) < 0 ? Enclosure{} : loss_of(i);
    if (samples.target(i) >= 0) losses.add(loss);
    loss.either_zero = true;
    if (has_reduction(context.c, "none")) answers.real(i, loss);
  }
  const auto rounded = [&](const Enclosure& x) {
    return in_steps ? math.stepwise().widened(x, 2) : x;
  };
  if (has_reduction(context.c, "sum")) answers.real(0, rounded(losses.total()));
  if (has_reduction(context.c, "mean"))
    answers.real(0, math.div(rounded(losses.total()), rounded(samples.total_weight())));
}

// -weight[t]·input[t] for each target t that is not ignored. The mean is over their weights.
void nll_loss(const Context& context, Answers& answers) {
  const Samples samples(context);
  const InputView input = context.input(0);
  const auto loss_of = [&](int64_t sample) {
    const Enclosure loss =
        -context.math.read(input.at(samples.place(sample, samples.target(sample))));
    return samples.weights.empty() ? loss
                                   : context.math.mul(samples.weight(samples.target(sample)), loss);
  };
  reduce_samples(context, samples, answers, loss_of, false);
}

// What each sample's incoming gradient is multiplied by.
Enclosure share_of_a_sample(const Backward& call, const Samples& samples) {
  if (!has_reduction(call.c, "mean")) return {1};
  const DenseInput* saved = call.saved("total_weight");
  return call.steps.div({1}, saved != nullptr ? call.math.read((*saved)[0])
                                              : call.math.stored(samples.total_weight()));
}

void differentiate_nll_loss(Backward& call) {
  const Samples samples(call.forward);
  const Enclosure share = share_of_a_sample(call, samples);
  const bool each = has_reduction(call.c, "none");
  call.accumulate(0, Adding::InWorkingPrecision);
  for (int64_t i = 0; i < samples.rows.count(); ++i) {
    if (const int64_t target = samples.target(i); target >= 0)
      call.add(0, samples.place(i, target),
               call.chain(call.chain(call.grad(each ? i : 0), share), -samples.weight(target)));
  }
}

// nll_loss of a stored log_softmax. With label smoothing e, each of the C classes counts with e /
// C, and the target with 1 - e more.
struct CrossEntropy {
  explicit CrossEntropy(const Context& context) : context(context) {}

  std::vector<Enclosure> log_probabilities(int64_t sample) const {
    std::vector<Enclosure> y = logits_of(context, samples.rows, sample);
    const Exponentials exponentials(context.math, y);
    for (size_t i = 0; i < y.size(); ++i)
      y[i] = context.math.stored(exponentials.log_probability(i));
    return y;
  }

  Enclosure coefficient(int64_t sample, int64_t label) const {
    const bool is_target = label == samples.target(sample);
    if (smoothing == 0) return is_target ? samples.weight(label) : Enclosure{};
    const Wide share = smoothing / samples.rows.length() + (is_target ? 1 - smoothing : 0);
    return steps.mul(steps.widened({share}, 3), samples.weight(label));
  }

  Enclosure loss(int64_t sample) const {
    const std::vector<Enclosure> y = log_probabilities(sample);
    Sum sum(context.math);
    for (int64_t label = 0; label < std::ssize(y); ++label) {
      if (smoothing > 0 || label == samples.target(sample))
        sum.add(-steps.mul(coefficient(sample, label), y[label]));
    }
    Enclosure total = sum.total();
    total.or_nan |= smoothing > 0 && !total.is_finite();
    return total;
  }

  void differentiate(Backward& call) const {
    const Enclosure share = share_of_a_sample(call, samples);
    const bool each = has_reduction(call.c, "none");
    for (int64_t i = 0; i < samples.rows.count(); ++i) {
      std::vector<Enclosure> grad(samples.rows.length());
      const Enclosure own =
          samples.target(i) < 0 ? Enclosure{} : call.chain(call.grad(each ? i : 0), share);
      for (int64_t label = 0; samples.target(i) >= 0 && label < std::ssize(grad); ++label)
        grad[label] = call.chain(own, -coefficient(i, label));
      grad = log_softmax_gradient(call.math, log_probabilities(i), grad);
      for (int64_t label = 0; label < std::ssize(grad); ++label)
        call.set(0, samples.place(i, label), grad[label]);
    }
  }

  const Context& context;
  Arithmetic steps = context.math.stepwise();
  Samples samples{context};
  Wide smoothing = number_of(context.c, "label_smoothing").wide();
};

void cross_entropy(const Context& context, Answers& answers) {
  const CrossEntropy entropy(context);
  reduce_samples(
      context, entropy.samples, answers, [&](int64_t sample) { return entropy.loss(sample); },
      true);
}

Param reduction_param() { return keyword_only(mode_param("reduction", {"mean", "sum", "none"})); }

Operator over_classes(Operator op, std::optional<Domain> domain) {
  op.family = Family::Normalization;
  op.slots = {{.axes = "nc*", .domain = domain},
              index_slot({"target", "n*"}, {'c', "ignore_index"}),
              {.name = "weight",
               .axes = "c",
               .optional = true,
               .keyword = true,
               .nonnegative = true,
               .constant = true}};
  op.geometry = {.result_axes = "n*", .max_batch = 3, .slices_agree = false};
  op.params.insert(
      op.params.begin(),
      {keyword_only(ignored_index_param("ignore_index", {-100, -1, 0, 255})), reduction_param()});
  op.dtypes = float_dtypes();
  op.function = "torch.nn.functional." + op.name;
  op.plan = plan_nll_loss;
  return op;
}

Plan plan_elementwise_loss(const Case& c) {
  const Tensor& input = *c.tensor(0);
  if (c.tensor(1)->shape != input.shape || input.shape != loop_lengths(c) || !conforms(c)) {
    const bool must_raise = c.inputs.size() > 2 && c.tensor(1)->shape != input.shape;
    return must_raise ? kBadShapes
                      : Plan{.meaningless = "the target or a weight has another shape"};
  }
  return returning(c, input.dtype, has_reduction(c, "none") ? input.shape : Shape{});
}

using LossTerm = Enclosure (*)(const std::array<Enclosure, 4>&, const Arithmetic& steps,
                               const Case&);

// Each step is an operator of its own, and the losses are stored before they are added.
Operator elementwise_loss(Operator op, LossTerm term, Slope slope) {
  op.family = Family::Normalization;
  op.geometry.slices_agree = false;
  op.params = {reduction_param()};
  op.dtypes = float_dtypes();
  op.function = "torch.nn.functional." + op.name;
  op.aten = {{op.name, name_reduction}};
  op.hints.moderate = true;
  op.plan = plan_elementwise_loss;
  op.reference = by_formula([=](const Context& context, Answers& answers) {
    const Arithmetic steps = context.math.stepwise();
    const int64_t count = context.c.tensor(0)->numel();
    const bool each = has_reduction(context.c, "none");
    Places places(context, context.c.tensor(0)->shape);
    Sum sum(context.math, count);
    for (int64_t i = 0; i < count; ++i) {
      const Enclosure loss = term(places.next(), steps, context.c);
      each ? answers.real(i, loss) : sum.add(loss);
    }
    if (!each)
      answers.real(0, has_reduction(context.c, "sum")
                          ? sum.total()
                          : hull(sum.mean(count), steps.div(context.math.stored(sum.total()),
                                                            steps.constant(count))));
  });
  op.gradient = pointwise(std::move(slope));
  op.largest = kLargestEnclosed;
  return op;
}

// min(x, 0) - log(1 + exp(-|x|))
Enclosure log_sigmoid(const Arithmetic& steps, const Enclosure& x) {
  return steps.sub(minimum(x, {0}), steps.apply({log1pl, log1p}, steps.exp(-absolute(x))));
}

// weight·((1 - t)·x - (1 + (pos_weight - 1)·t)·log(sigmoid(x)))
Enclosure logistic_loss(const std::array<Enclosure, 4>& operands, const Arithmetic& steps,
                        const Case& c) {
  const auto& [x, t, weight, positive] = operands;
  Enclosure gain = log_sigmoid(steps, x);
  if (c.has(3)) gain = steps.mul(gain, steps.add(steps.mul(steps.sub(positive, {1}), t), {1}));
  Enclosure loss = steps.sub(steps.mul(steps.sub({1}, t), x), gain);
  if (c.has(2)) loss = steps.mul(loss, weight);
  const auto is_finite = [](const Enclosure& each) { return each.is_finite(); };
  return std::ranges::all_of(operands, is_finite) ? loss : unbounded(loss.truth);
}

Enclosure logistic_slope(const Point& p) {
  const Arithmetic& steps = p.steps;
  const Enclosure& t = p[1];
  const Enclosure positive = p.call.c.has(3) ? p[3] : Enclosure{1};
  const Enclosure weighted = p.call.c.has(3) ? steps.mul(positive, t) : t;
  const Enclosure gate = p.call.math.stored(p.call.math.sigmoid(p.x()));
  const Enclosure slope =
      p.by == 1
          ? steps.sub(log_sigmoid(steps, -p.x()), steps.mul(positive, log_sigmoid(steps, p.x())))
          : steps.sub(
                p.call.c.has(3) ? steps.mul(steps.sub(steps.add(weighted, {1}), t), gate) : gate,
                weighted);
  return p.call.c.has(2) ? steps.mul(slope, p[2]) : slope;
}

}  // namespace

Operators loss_operators() {
  const auto weight = [](const char* name) {
    return Slot{.name = name,
                .broadcasts = true,
                .optional = true,
                .keyword = true,
                .nonnegative = true,
                .constant = true};
  };
  return {
      over_classes(
          {.name = "nll_loss",
           .summary = "the negative log likelihood of the targets",
           .aten = {{"nll_loss_forward nll_loss2d nll_loss2d_forward nll_loss_nd", name_reduction}},
           .reference = by_formula(nll_loss),
           .gradient = differentiate_nll_loss},
          std::nullopt),
      over_classes(
          {.name = "cross_entropy",
           .summary = "nll_loss of log_softmax, for targets that are classes",
           .params = {keyword_only(real_param("label_smoothing", {0, 0.1, 0.5}))},
           .aten = {{"cross_entropy_loss", name_reduction}},
           .hints = {.moderate = true},
           .reference = by_formula(cross_entropy),
           .gradient = [](Backward& call) { CrossEntropy(call.forward).differentiate(call); },
           .largest = kLargestEnclosed},
          kModestLogits),
      elementwise_loss(
          {.name = "mse_loss", .summary = "(a - b) squared", .slots = {{}, {.name = "target"}}},
          [](const auto& x, const Arithmetic& steps, const Case&) {
            return steps.square(steps.sub(x[0], x[1]));
          },
          [](const Point& p) { return p.steps.mul({2}, p.steps.sub(p[p.by], p[1 - p.by])); }),
      elementwise_loss({.name = "binary_cross_entropy_with_logits",
                        .summary = "the cross entropy of sigmoid(a) against the probabilities b",
                        .slots = {{.domain = Domain{-3, 5}},
                                  {.name = "target", .range = {{0, 1}}},
                                  weight("weight"),
                                  weight("pos_weight")}},
                       logistic_loss, logistic_slope),
  };
}

}  // namespace opsieve
