#include "ops/movement/view.h"

#include "ops/indexing/scattering.h"
#include "ops/movement/copying.h"
#include "ops/planning.h"
#include "ops/source.h"

namespace opsieve {
namespace {

const Plan kBadView{.invalid = "the arguments do not fit the input's shape"};

void each_viewed(const Viewed& view, auto visit) {
  Cursor cursor(view.shape, view.window.strides);
  for (int64_t i = 0, count = numel(view.shape); i < count; ++i, cursor.next())
    visit(i, view.window.start + cursor.offset());
}

bool is_written(const Case& c) { return c.inputs.size() > 1 && c.has(1); }

Plan plan_view(const Case& c, const ViewRule& rule) {
  const Tensor& input = *c.tensor(0);
  const bool plain = input.contiguous() && !input.blocked();
  if (rule.input == ViewRule::Input::Contiguous && !plain)
    return {.meaningless = "its input is not contiguous"};
  const std::vector<Viewed> views = rule.views(c);
  if (views.empty())
    return rule.input == ViewRule::Input::Contiguous ? Plan{.meaningless = kBadView.invalid}
                                                     : kBadView;
  Plan plan{.common = input.dtype,
            .may_alias = true,
            .must_alias = !input.blocked() && (plain || rule.input == ViewRule::Input::Any),
            .updates = is_written(c)};
  for (const Viewed& view : views) {
    if (!is_countable(view.shape)) return {.meaningless = "the size of the result overflows"};
    plan.results.push_back({input.dtype, view.shape});
  }
  if (plan.updates &&
      (c.is_gradient() || !plan.must_alias || numel(views[0].shape) > input.numel() ||
       overlaps_itself({.shape = views[0].shape, .strides = views[0].window.strides})))
    return {.meaningless = "this view cannot be written through"};
  return complete(c, std::move(plan));
}

Scatter scatter_through(const Case& c, const ViewRule& rule) {
  const Viewed view = rule.views(c)[0];
  Scatter scatter{.source = 1};
  Cursor source = broadcast_cursor(*c.tensor(1), view.shape);
  each_viewed(view, [&](int64_t, int64_t place) {
    scatter.moves.push_back({place, source.offset()});
    source.next();
  });
  return scatter;
}

Slot source_slot(const ViewRule& rule, bool optional) {
  return {.name = "src",
          .axes = "",
          .broadcasts = optional,
          .optional = optional,
          .constant = optional,
          .follows = [=](const Case& c, size_t) -> std::optional<ResultType> {
            const std::vector<Viewed> views = rule.views(c);
            if (views.empty() || !is_countable(views[0].shape)) return std::nullopt;
            return ResultType{c.tensor(0)->dtype, views[0].shape};
          }};
}

void complete_view(Operator& op) {
  op.family = Family::Movement;
  op.geometry.slices_agree = false;
  op.dtypes = arithmetic_dtypes();
  op.largest = kLargestEnclosed;
}

}  // namespace

Operator view_operator(Operator op, const ViewRule& rule) {
  complete_view(op);
  op.slots[0].updated = true;
  if (!op.returns_list) op.slots.push_back(source_slot(rule, true));
  op.source = [=](const Case& c) {
    return filled_in(rule.source, c) + (is_written(c) ? ".copy_(b)" : "");
  };
  op.plan = [=](const Case& c) { return plan_view(c, rule); };
  const auto copies = [=](const Context& context, const VisitCopy& visit) {
    for (int output = 0; const Viewed& view : rule.views(context.c)) {
      each_viewed(view, [&](int64_t index, int64_t place) {
        visit({.to = index, .from = place, .output = output});
      });
      ++output;
    }
  };
  op = copying(
      std::move(op), copies,
      rule.input == ViewRule::Input::Contiguous ? Adding::InDtype : Adding::InWorkingPrecision);
  op.reference = by_formula([=](const Context& context, Answers& answers) {
    if (!is_written(context.c)) return answer_copies(copies, context, answers);
    BroadcastReader source(context, 1, context.shape());
    for (int64_t i = 0, count = numel(context.shape()); i < count; ++i)
      answers.copy(i, source.next());
    answer_scatter(scatter_through(context.c, rule), context, answers, 1);
  });
  return op;
}

Operator scatter_into_view(Operator op, const ViewRule& rule) {
  complete_view(op);
  op.summary = "a copy of a, with b in place of its " + op.name;
  op.name += "_scatter";
  op.function = "torch." + op.name;
  op.slots.push_back(source_slot(rule, false));
  op.plan = [=](const Case& c) {
    const std::vector<Viewed> views = rule.views(c);
    if (views.empty()) return kBadView;
    return returning(c, c.tensor(0)->dtype, c.tensor(0)->shape);
  };
  return scattering(std::move(op),
                    [=](const Context& context) { return scatter_through(context.c, rule); });
}

}  // namespace opsieve
