#include "audit/judged_call.h"

#include <fmt/core.h>

#include <algorithm>

#include "audit/cases.h"
#include "audit/nonfinite.h"
#include "ops/gradient/saved.h"
#include "ops/outputs.h"
#include "ops/signature.h"
#include "oracles/judge.h"

namespace opsieve {
namespace {

Verdict without_oracle(const std::string& why) {
  return {.status = Verdict::Status::Unsupported, .observed = why};
}

Result result_of(const Tensor& gathered, const Case& c) {
  const std::byte* data = std::get<Packed>(gathered.contents.base).bytes.data();
  return {{gathered.dtype, gathered.shape, gathered.strides, data}, c.form != Form::Function};
}

// The first place at which two views of one shape differ, bit for bit.
std::optional<int64_t> first_difference(const View& a, const View& b) {
  const int64_t size = size_of(a.dtype);
  if (a.strides == b.strides &&
      std::memcmp(a.data, b.data, span_of(a.shape, a.strides) * size) == 0)
    return std::nullopt;
  Cursor in_a(a.shape, a.strides);
  Cursor in_b(b.shape, b.strides);
  for (int64_t i = 0, count = a.numel(); i < count; ++i, in_a.next(), in_b.next()) {
    if (std::memcmp(a.address(in_a.offset()), b.address(in_b.offset()), size) != 0) return i;
  }
  return std::nullopt;
}

}  // namespace

JudgedCall::JudgedCall(const ObservedCall& call, const Profile& profile, const Effort& effort)
    : call(call), op(call.c->op), profile_(profile), effort_(effort) {
  plan_ = find_operator(op).plan(lean_case(call, whole_of(*call.c, 0)));
  if (plan_.results.empty() || !plan_.invalid.empty() || (plan_.updates && call.is_functional)) {
    const std::string why = plan_.invalid + plan_.meaningless;
    verdict = without_oracle(why.empty() ? "it returns what it would update" : why);
    return;
  }
  // A backward operator may return a gradient that was not asked for.
  const auto* mask = call.c->args.get<Shape>("output_mask");
  for (size_t i = 0; i < call.results.size(); ++i) {
    if (!call.results[i] || (mask != nullptr && (i >= mask->size() || (*mask)[i] == 0))) continue;
    (results_.size() < plan_.results.size() ? results_ : saved_).push_back(*call.results[i]);
  }
  for (const View& result : results_) types_.push_back({result.dtype, result.shape});
  if (call.may_cast &&
      !std::ranges::equal(types_, plan_.results, {}, &ResultType::dtype, &ResultType::dtype)) {
    verdict = without_oracle("its result is cast to an `out` or to the default dtype");
    return;
  }

  judge_results();
  if (!verdict.failed()) judge_saved();
  if (!verdict.failed()) check_inputs();
  if (!verdict.failed()) return;
  const Case shared = with_shared_memory(call);
  if (find_operator(shared.op).plan(shared).unspecified) {
    verdict = without_oracle("it writes to memory that it also reads");
    nonfinite.reset();
  }
}

// The greatest element of each result, which is a NaN or an infinity if it has one.
std::vector<Shape> JudgedCall::find_suspects() {
  std::vector<Shape> suspects(results_.size());
  Worst worst = Worst::Finite;
  const auto look_at = [&](const View& view, size_t result) {
    const GreatestElement greatest = greatest_element(view);
    if (view.numel() > 0 && view.shape == results_[result].shape)
      suspects[result].push_back(greatest.index);
    return greatest.worst;
  };
  for (size_t k = 0; k < results_.size(); ++k) worst = std::max(worst, look_at(results_[k], k));
  for (const size_t i : updated_inputs(*call.c, plan_)) {
    const size_t k = i - first_input(*call.c, slot_number(*call.c, i));
    if (call.operand(i)->after) worst = std::max(worst, look_at(*call.operand(i)->after, k));
  }
  // Where one element gives one, an extreme input is the likeliest to be got wrong.
  const bool looks_at_inputs =
      effort_.is_thorough && find_operator(op).family == Family::Elementwise;
  for (size_t i = 0; looks_at_inputs && i < call.c->inputs.size(); ++i) {
    const ObservedOperand* operand = call.operand(i);
    if (operand != nullptr && operand->before) look_at(*operand->before, 0);
  }
  nonfinite = as_nonfinite(call, worst);
  return suspects;
}

void JudgedCall::judge_results() {
  const Sampling& sampling = effort_.sampling;
  const bool has_planned_types = types_ == plan_.results;
  // A whole product is screened by checksums, which find one wrong element anywhere.
  const bool screens = effort_.is_thorough && find_operator(op).family == Family::Contraction;
  if (has_planned_types) {
    const std::vector<Shape> suspects = find_suspects();
    if (!screens || nonfinite) excerpt_ = choose_excerpt(*call.c, types_, suspects, sampling);
  }
  const Excerpt excerpt = excerpt_.value_or(whole_of(*call.c, results_.size()));
  const Case c = lean_case(call, excerpt);
  const Staged staged = stage_lean(call, c);
  std::optional<Staged> after;
  if (plan_.updates) after = stage_lean(call, c);
  for (const size_t i : updated_inputs(c, plan_)) {
    if (const std::optional<View>& updated = call.operand(i)->after)
      after->overwrite_input(i, result_of(gather(*updated, excerpt.inputs[i]), c));
  }
  Outcome outcome{.memory = after ? after->memory() : staged.memory()};
  std::vector<Tensor> copies;
  for (size_t k = 0; k < results_.size(); ++k) {
    const View& result = results_[k];
    outcome.results.push_back(
        !excerpt.results[k] && is_contiguous(result.shape, result.strides)
            ? Result{result, c.form != Form::Function}
            : result_of(copies.emplace_back(gather(result, excerpt.results[k])), c));
    outcome.results.back().aliases_input = plan_.must_alias;
  }
  // An excerpt is judged whole, and so is a call whose NaN a sample might miss.
  const Sampling within = excerpt_ || nonfinite ? Sampling{} : sampling;
  verdict = judge(c, staged, outcome, profile_, {.real_data = true, .sampling = within});
  if (nonfinite) {
    std::vector<Result> outputs = outcome.results;
    for (const size_t i : updated_inputs(c, plan_)) outputs.push_back({after->input(i)});
    const Plan plan = plan_outputs(c);
    const Context context{c, plan, staged, accuracy_for(c, plan.common, profile_)};
    nonfinite = explained(*nonfinite, context, outputs);
  }
  if (excerpt_) restate_for_whole_call();
}

void JudgedCall::restate_for_whole_call() {
  const Case& c = *call.c;
  const Excerpt& excerpt = *excerpt_;
  Excerpt::Parts parts = excerpt.results;
  ResultTypes types = types_;
  for (const size_t i : updated_inputs(c, plan_)) {
    parts.push_back(excerpt.inputs[i]);
    types.push_back({c.tensor(i)->dtype, c.tensor(i)->shape});
  }
  Tally& tally = verdict.tally;
  for (size_t k = 0; k < parts.size(); ++k)
    tally.not_sampled += parts[k] ? numel(types[k].shape) - numel(parts[k]->shape) : 0;
  if (verdict.failed()) verdict.results = types;
  if (!tally.first || !parts[tally.first->output]) return;
  const std::vector<int64_t>& indices = parts[tally.first->output]->indices;
  tally.first->index = indices[tally.first->index];
  for (int64_t& index : tally.wrong_at) index = indices[index];
  verdict.observed.replace(
      0, verdict.observed.find(" = "),
      element_name(c, tally.first->output, types[tally.first->output].shape, tally.first->index));
}

void JudgedCall::judge_saved() {
  const Operator* saving = operator_named(find_operator(op).saves);
  // Outside training, batch_norm saves nothing.
  if (saving == nullptr || arg_of(*call.c, "training") == Arg(Number::of_bool(false))) return;
  const Excerpt whole = whole_of(*call.c, 0);
  const Case forward = lean_case(call, whole);
  const Case c = with_same_operands(*saving, forward);
  const Plan plan = saving->plan(c);
  if (plan.results.empty() || saved_.size() < plan.results.size()) return;
  std::vector<Tensor> vectors;
  Outcome outcome;
  for (const ResultType& type : plan.results) {
    const View& saved = saved_[vectors.size()];
    if (saved.numel() != numel(type.shape)) return;
    Packed values(type.dtype, saved.numel());
    for (int64_t i = 0; i < values.size(); ++i) values.put(i, cast(saved.at(i), type.dtype));
    vectors.push_back({{type.dtype, type.shape, {1}}, "", {std::move(values)}});
    outcome.results.push_back(result_of(vectors.back(), c));
  }
  Staged staged = stage(c);
  for (size_t i = 0; i < c.inputs.size(); ++i) {
    const std::vector<Slot>& slots = find_operator(op).slots;
    const size_t own = std::ranges::find(slots, saving->slots[i].name, &Slot::name) - slots.begin();
    if (call.operand(own) != nullptr) staged.overwrite_input(i, *call.operand(own)->before);
  }
  outcome.memory = staged.memory();
  const Verdict of_saved =
      judge(c, staged, outcome, profile_, {.real_data = true, .sampling = effort_.sampling});
  if (!of_saved.failed()) return verdict.tally.add(of_saved.tally, 0);
  verdict = of_saved;
  op = saving->name;
  excerpt_.reset();
}

void JudgedCall::check_inputs() {
  const std::vector<size_t> updated = updated_inputs(*call.c, plan_);
  for (size_t i = 0; i < call.c->inputs.size(); ++i) {
    const ObservedOperand* x = call.operand(i);
    if (x == nullptr || x->written || !x->before || !x->after || std::ranges::count(updated, i) > 0)
      continue;
    const std::optional<int64_t> index = first_difference(*x->before, *x->after);
    // Another view of the destination changes with it.
    const auto is_rewritten = [&] {
      const Case shared = with_shared_memory(call);
      return std::ranges::any_of(shared.destinations(), [&](const Tensor* written) {
        return overlap(*written, *shared.tensor(i));
      });
    };
    if (!index || call.may_cast || is_rewritten()) continue;
    verdict = {.status = Verdict::Status::Fail,
               .kind = Kind::Memory,
               .manner = "changed an input",
               .observed = fmt::format("{}{} changed", input_name(i),
                                       to_text(coordinates_of(*index, x->before->shape))),
               .expected = "writes to the output alone",
               .results = types_};
    excerpt_.reset();
    return;
  }
}

Case JudgedCall::whole_case() const {
  const Case c = whole_case_of(call);
  return op == c.op ? c : with_same_operands(find_operator(op), c);
}

std::optional<Case> JudgedCall::judged_part() const {
  return excerpt_ ? std::optional(excerpt_case(call, *excerpt_)) : std::nullopt;
}

std::optional<Case> JudgedCall::with_sources_only(int64_t most) const {
  const std::optional<WrongElement>& wrong = verdict.tally.first;
  std::optional<Excerpt> sources;
  if (wrong && op == call.c->op && wrong->output < std::ssize(types_)) {
    std::vector<Shape> suspects(types_.size());
    suspects[wrong->output] = {wrong->index};
    sources = choose_excerpt(*call.c, types_, suspects, {});
  }
  const std::optional<Case> c = with_values_of(call, sources.value_or(whole_of(*call.c, 0)), most);
  return !c || op == c->op ? c : with_same_operands(find_operator(op), *c);
}

}  // namespace opsieve
