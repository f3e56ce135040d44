#include "audit/judged_call.h"

#include <fmt/core.h>

#include <algorithm>

#include "audit/magnitude.h"
#include "ops/gradient/saved.h"
#include "ops/outputs.h"
#include "ops/signature.h"
#include "oracles/judge.h"

namespace opsieve {
namespace {

// A larger float tensor goes straight to the memory that references read, and not into its case.
constexpr int64_t kMostInCase = 4096;

Verdict without_oracle(const std::string& why) {
  return {.status = Verdict::Status::Unsupported, .observed = why};
}

Result result_of(const Tensor& gathered, const Case& c) {
  const std::byte* data = std::get<Packed>(gathered.contents.base).bytes.data();
  return {{gathered.dtype, gathered.shape, gathered.strides, data}, c.form != Form::Function};
}

bool has_finite_inputs(const ObservedCall& call) {
  return call.finite_numbers && std::ranges::all_of(call.operands, [](const ObservedOperand& x) {
           return !x.before || greatest_element(*x.before).is_finite;
         });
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

// A translation may have cut a tensor's padding off.
View with_shape_of(View view, const Tensor& tensor) {
  view.shape = tensor.shape;
  return view;
}

// Operands whose stretches of memory meet get one storage, and the others none.
Case with_shared_memory(const ObservedCall& call) {
  Case c = *call.c;
  std::vector<std::pair<int64_t, Tensor*>> by_address;
  for (size_t i = 0; i < c.inputs.size(); ++i) {
    if (call.operand(i) != nullptr) by_address.emplace_back(call.operand(i)->address, c.tensor(i));
  }
  std::ranges::sort(by_address);
  std::pair<int64_t, Tensor*> first{0, nullptr};
  int64_t end = 0;
  for (const auto& [address, tensor] : by_address) {
    const int64_t size = size_of(tensor->dtype);
    tensor->storage.clear();
    if (address < end && tensor->dtype == first.second->dtype &&
        tensor->host == first.second->host) {
      if (first.second->storage.empty())
        first.second->storage = fmt::format("s{}", &address - &by_address[0].first);
      tensor->storage = first.second->storage;
      tensor->offset = first.second->offset + (address - first.first) / size;
    } else {
      first = {address, tensor};
      end = 0;
    }
    end = std::max(end, address + span_of(tensor->shape, tensor->strides) * size);
  }
  return c;
}

}  // namespace

bool made_nonfinite(const ObservedCall& call) {
  const auto is_finite = [](const std::optional<View>& x) {
    return !x || greatest_element(*x).is_finite;
  };
  return !std::ranges::all_of(call.results, is_finite) && has_finite_inputs(call);
}

Case whole_case_of(const ObservedCall& call) {
  Case c = with_shared_memory(call);
  for (size_t i = 0; i < c.inputs.size(); ++i) {
    const ObservedOperand* operand = call.operand(i);
    if (operand != nullptr && operand->before)
      c.tensor(i)->contents = gather(with_shape_of(*operand->before, *c.tensor(i)), {}).contents;
  }
  return c;
}

JudgedCall::JudgedCall(const ObservedCall& call, const Profile& profile, const Effort& effort)
    : call(call), op(call.c->op), profile_(profile), effort_(effort) {
  plan_ = find_operator(op).plan(case_of(whole_of(*call.c, 0), true));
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

// The operands are contiguous, and share no memory: neither changes a result.
Case JudgedCall::case_of(const Excerpt& excerpt, bool lean) const {
  Case c = *call.c;
  for (size_t i = 0; i < c.inputs.size(); ++i) {
    Tensor* tensor = c.tensor(i);
    if (tensor == nullptr) continue;
    const ObservedOperand* operand = call.operand(i);
    const std::optional<Excerpt::Part>& part = excerpt.inputs[i];
    const bool host = tensor->host;
    if (operand == nullptr || !operand->before) {
      *tensor = make_tensor(tensor->dtype, part ? part->shape : tensor->shape, tensor->contents);
    } else if (lean && !part && !is_integral(tensor->dtype) && tensor->numel() > kMostInCase) {
      *tensor = make_tensor(tensor->dtype, tensor->shape, {});
    } else {
      *tensor = gather(with_shape_of(*operand->before, *tensor), part);
    }
    tensor->host = host;
  }
  return c;
}

Staged JudgedCall::staged_with(const Case& c, const Excerpt& excerpt,
                               std::optional<View> ObservedOperand::* when) const {
  Staged staged = stage(c);
  const std::vector<size_t> updated = updated_inputs(c, plan_);
  for (size_t i = 0; i < c.inputs.size(); ++i) {
    const ObservedOperand* operand = call.operand(i);
    if (operand == nullptr) continue;
    if (std::ranges::count(updated, i) > 0 && when == &ObservedOperand::after && operand->after) {
      staged.overwrite_input(i, result_of(gather(*operand->after, excerpt.inputs[i]), c));
    } else if (std::holds_alternative<Unset>(c.tensor(i)->contents.base)) {
      staged.overwrite_input(i, with_shape_of(*operand->before, *c.tensor(i)));
    }
  }
  return staged;
}

// The greatest element of each result, which is a NaN or an infinity if it has one.
std::vector<Shape> JudgedCall::find_suspects() {
  std::vector<Shape> suspects(results_.size());
  bool is_finite = true;
  const auto look_at = [&](const View& view, size_t result) {
    const GreatestElement greatest = greatest_element(view);
    if (view.numel() > 0 && view.shape == results_[result].shape)
      suspects[result].push_back(greatest.index);
    return greatest.is_finite;
  };
  for (size_t k = 0; k < results_.size(); ++k) is_finite &= look_at(results_[k], k);
  for (const size_t i : updated_inputs(*call.c, plan_)) {
    const size_t k = i - first_input(*call.c, slot_number(*call.c, i));
    if (call.operand(i)->after) is_finite &= look_at(*call.operand(i)->after, k);
  }
  // Where one element gives one, an extreme input is the likeliest to be got wrong.
  const bool looks_at_inputs =
      effort_.is_thorough && find_operator(op).family == Family::Elementwise;
  for (size_t i = 0; looks_at_inputs && i < call.c->inputs.size(); ++i) {
    const ObservedOperand* operand = call.operand(i);
    if (operand != nullptr && operand->before) look_at(*operand->before, 0);
  }
  if (!is_finite && has_finite_inputs(call)) nonfinite = {.origin = call.origin};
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
  const Case c = case_of(excerpt, true);
  const Staged staged = staged_with(c, excerpt, &ObservedOperand::before);
  std::optional<Staged> after;
  if (plan_.updates) after = staged_with(c, excerpt, &ObservedOperand::after);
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
    explain_nonfinite(c, staged, outputs);
  }
  if (!excerpt_) return;

  Excerpt::Parts parts = excerpt.results;
  std::vector<ResultType> types = types_;
  for (const size_t i : updated_inputs(c, plan_)) {
    parts.push_back(excerpt.inputs[i]);
    types.push_back({c.tensor(i)->dtype, call.c->tensor(i)->shape});
  }
  Tally& tally = verdict.tally;
  for (size_t k = 0; k < parts.size(); ++k)
    tally.not_sampled += parts[k] ? numel(types[k].shape) - numel(parts[k]->shape) : 0;
  if (verdict.failed()) verdict.results = types;
  if (!tally.first || !parts[tally.first->output]) return;
  const Shape& indices = parts[tally.first->output]->indices;
  tally.first->index = indices[tally.first->index];
  for (int64_t& index : tally.wrong_at) index = indices[index];
  verdict.observed.replace(
      0, verdict.observed.find(" = "),
      element_name(c, tally.first->output, types[tally.first->output].shape, tally.first->index));
}

void JudgedCall::explain_nonfinite(const Case& c, const Staged& staged,
                                   const std::vector<Result>& results) {
  using enum NonFinite::Cause;
  const auto found = std::ranges::find_if(
      results, [](const Result& result) { return !greatest_element(result).is_finite; });
  const Plan plan = plan_outputs(c);
  if (found == results.end() || plan.unspecified) return nonfinite.reset();
  const auto output = static_cast<int>(found - results.begin());
  const int64_t index = greatest_element(*found).index;
  const Number got = found->at(index);
  const Accepted accepted = reference_for({c, plan, staged, accuracy_for(c, plan.common, profile_)})
                                ->accepted(output, index);
  const Number& truth = accepted.truth;
  nonfinite->got = std::isnan(got.re) || std::isnan(got.im) ? "NaN" : "infinity";
  nonfinite->cause = !accepted.contains(got) ? Device
                     : std::isnan(truth.re)  ? Undefined
                     : !truth.is_finite()    ? Overflow
                                             : Intermediate;
  if (truth.is_finite()) {
    nonfinite->why = "the true value is " + to_text(truth, found->dtype);
  } else if (std::isfinite(accepted.exact) && accepted.exact != 0) {
    nonfinite->why = fmt::format("{:.6g} does not fit {}", accepted.exact, name(found->dtype));
  }
}

void JudgedCall::judge_saved() {
  const Operator* saving = operator_named(find_operator(op).saves);
  // Outside training, batch_norm saves nothing.
  if (saving == nullptr || arg_of(*call.c, "training") == Arg(Number::of_bool(false))) return;
  const Excerpt whole = whole_of(*call.c, 0);
  const Case forward = case_of(whole, true);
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
  return excerpt_ ? std::optional(case_of(*excerpt_, false)) : std::nullopt;
}

std::optional<Case> JudgedCall::with_sources_only(int64_t most) const {
  const std::optional<WrongElement>& wrong = verdict.tally.first;
  std::optional<Excerpt> sources;
  if (wrong && op == call.c->op && wrong->output < std::ssize(types_)) {
    std::vector<Shape> suspects(types_.size());
    suspects[wrong->output] = {wrong->index};
    sources = choose_excerpt(*call.c, types_, suspects, {});
  }
  if (!sources) sources = whole_of(*call.c, 0);
  Case c = *call.c;
  for (size_t i = 0; i < c.inputs.size(); ++i) {
    const ObservedOperand* operand = call.operand(i);
    if (operand == nullptr) continue;
    Tensor& tensor = *c.tensor(i);
    tensor.storage.clear();
    if (!operand->before) continue;
    const View view = with_shape_of(*operand->before, tensor);
    const std::optional<Excerpt::Part>& part = sources->inputs[i];
    most -= part ? std::ssize(part->indices) : view.numel();
    if (most < 0) return std::nullopt;
    if (overlaps_itself(tensor)) tensor.strides = contiguous_strides(tensor.shape);
    tensor.contents = part ? Contents{cast(Number::of_int(!is_integral(view.dtype)), view.dtype)}
                           : gather(view, {}).contents;
    for (const int64_t index : part ? part->indices : Shape{})
      tensor.contents.set[index] = view.at(index);
  }
  return op == c.op ? c : with_same_operands(find_operator(op), c);
}

}  // namespace opsieve
