#include "oracles/judge.h"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <utility>

#include "core/io/case_file.h"
#include "core/value_class.h"
#include "ops/outputs.h"
#include "ops/program/trace.h"
#include "ops/signature.h"
#include "oracles/aliasing.h"
#include "oracles/memory_check.h"
#include "oracles/reference_report.h"

namespace opsieve {
namespace {

using Status = Verdict::Status;

// As adapters/inductor_adapter.py says it. The error's type and place follow, up to a colon.
constexpr std::string_view kCompilerRaised = "the compiler raised ";

Verdict failure(Kind kind, std::string manner, std::string observed, std::string expected) {
  return {.status = Status::Fail,
          .kind = kind,
          .manner = std::move(manner),
          .observed = std::move(observed),
          .expected = std::move(expected)};
}

// The start of an error's first line, without the numbers and dtypes that differ from case to case.
// Errors with the same prefix are taken for one failure.
std::string error_prefix(std::string_view message) {
  static const Names kTypeWords{"bool", "byte",         "char",          "short",  "int",
                                "long", "half",         "bfloat",        "float",  "double",
                                "uint", "complexfloat", "complexdouble", "complex"};
  // Details come in brackets, but so does the tag that some frameworks start with.
  std::string letters = lower(message.substr(0, message.find_first_of("\n([", 1)));
  std::ranges::replace_if(letters, [](unsigned char c) { return std::isalpha(c) == 0; }, ' ');
  Names words = split(letters, ' ');
  std::erase_if(words,
                [](const std::string& word) { return std::ranges::count(kTypeWords, word) > 0; });
  words.resize(std::min<size_t>(words.size(), 8));
  return join(words, " ");
}

std::string types_text(const auto& results) {
  Names parts;
  for (const auto& result : results) parts.push_back(type_text(result.dtype, result.shape));
  return parts.empty() ? "nothing" : join(parts, ", ");
}

Verdict judge_error(const Context& context, const Outcome& outcome) {
  const Operator& op = find_operator(context.c.op);
  const Plan& plan = context.plan;
  const std::string observed = "raised " + printable(outcome.message);
  const bool invalid = !plan.invalid.empty();
  if (invalid && outcome.message.find(plan.wording) != std::string::npos) return {};
  // The error may be for its values.
  if ((!invalid && plan.may_raise) || reference_for(context)->may_raise())
    return {.status = invalid ? Status::Pass : Status::Vacuous};
  if (context.c.is_program() && outcome.message.starts_with(kCompilerRaised)) {
    const std::string error = outcome.message.substr(kCompilerRaised.size());
    return failure(Kind::Compile, printable(error.substr(0, error.find(':')), 100),
                   printable(outcome.message), types_text(plan.results));
  }
  if (invalid) {
    Verdict verdict = failure(Kind::Error, "the wrong error", observed,
                              fmt::format("an error that says \"{}\"", plan.wording));
    verdict.wording = plan.wording;
    return verdict;
  }
  return failure(Kind::Error, "raised: " + error_prefix(outcome.message), observed,
                 op.own ? "a result, as the reference gives" : types_text(plan.results));
}

// Running out of memory on a small call is a failure: the kernel leaks, or asks for far too much.
Verdict judge_out_of_memory(const Context& context, const Outcome& outcome) {
  constexpr double kLargeElements = 1 << 24;
  const Plan& plan = context.plan;
  if (!plan.invalid.empty()) return judge_error(context, outcome);
  auto elements = static_cast<double>(context.staged.elements);
  for (const ResultType& result : plan.results) elements = std::max(elements, volume(result.shape));
  if (elements > kLargeElements)
    return {.status = Status::Unsupported, .observed = "it is too large for the device's memory"};
  return failure(Kind::Error, "ran out of memory", "raised " + printable(outcome.message),
                 "a result, since the call is small");
}

std::optional<Verdict> judge_types(const Case& c, const Plan& plan, const Outcome& outcome) {
  const auto wrong = [&](const char* manner) {
    return failure(Kind::Meta, manner, types_text(outcome.results), types_text(plan.results));
  };
  if (outcome.status == Outcome::Status::Malformed) {
    return failure(Kind::Meta, "the wrong type", printable(outcome.message),
                   types_text(plan.results));
  }
  if (outcome.results.size() != plan.results.size()) return wrong("the wrong number of results");
  for (size_t i = 0; i < plan.results.size(); ++i) {
    const Result& result = outcome.results[i];
    if (result.dtype != plan.results[i].dtype) return wrong("the wrong dtype");
    if (result.shape != plan.results[i].shape) return wrong("the wrong shape");
    if (c.form == Form::Function && result.aliases_input && !plan.may_alias) {
      return failure(Kind::Meta, "aliases an input", "a view of an input", "a new tensor");
    }
    if (plan.must_alias && !result.aliases_input && result.numel() > 0)
      return failure(Kind::Meta, "a copy for a view", "a new tensor", "a view of a");
    if (c.form != Form::Function && !result.is_destination) {
      return failure(Kind::Meta, "another tensor", "another tensor",
                     "the tensor that it was given");
    }
  }
  return std::nullopt;
}

Kind kind_of_wrong_number(const Case& c, const WrongElement& wrong, DType dtype, bool near) {
  const ValueClasses values(c);
  const Accepted& accepted = wrong.accepted;
  const bool zeros = wrong.got.kind == Category::Float && wrong.got.re == accepted.truth.re;
  if (values.any_special() || zeros) return Kind::Special;
  if (values.has(ValueClass::Huge) || values.has(ValueClass::Tiny) ||
      values.has(ValueClass::BeyondDtype))
    return Kind::Range;
  if (class_of(accepted.truth, working_dtype(dtype)) >= ValueClass::Subnormal) return Kind::Special;
  if (std::isinf(wrong.got.re)) return Kind::Range;
  return near ? Kind::Precision : Kind::Value;
}

// Bias is reported at one element that is not the nearest value, so that a repro has one to check.
std::optional<Bias> reject_bias(const Context& context, DType dtype, Tally& tally) {
  const std::vector<Rounded> rounded = std::exchange(tally.rounded, {});
  std::optional<Bias> bias = tally.first ? std::nullopt : find_bias(rounded, dtype);
  if (!bias) return bias;
  Accepted nearest;
  nearest.add_enclosure({bias->example.truth}, context.plan.common, dtype);
  --tally.elements;
  tally.reject(0, bias->example.index, Number::of_float(bias->example.got), nearest,
               kBiasedRounding, {});
  return bias;
}

Verdict judge_values(const Context& context, const Outcome& outcome) {
  const Operator& op = find_operator(context.c.op);
  Verdict verdict;
  std::vector<Result> with_updated;
  for (const size_t i : updated_inputs(context.c, context.plan)) {
    if (with_updated.empty()) with_updated = outcome.results;
    View updated = context.staged.input(i);
    updated.data = &outcome.memory[updated.data - context.staged.memory().data()];
    with_updated.push_back({updated});
  }
  const std::vector<Result>& results = with_updated.empty() ? outcome.results : with_updated;
  reference_for(context)->judge(results, verdict.tally);
  const std::optional<Bias> bias = reject_bias(context, results[0].dtype, verdict.tally);
  const Tally& tally = verdict.tally;
  if (tally.elements + tally.not_sampled > 0 && tally.vacuous == tally.elements)
    verdict.status = Status::Vacuous;
  if (!tally.first) return verdict;

  const WrongElement& wrong = *tally.first;
  const Result& type = results[wrong.output];
  for (const Result& result : results) verdict.results.push_back({result.dtype, result.shape});
  verdict.status = Status::Fail;
  verdict.near = (op.family != Family::Selection || context.c.is_gradient()) &&
                 wrong.accepted.is_near(wrong.got, type.dtype);
  verdict.kind =
      kind_of_wrong_number(context.c, wrong, type.dtype, verdict.near && tally.error.relative == 0);
  verdict.manner = wrong.manner;
  verdict.observed =
      fmt::format("{} = {}", element_name(context.c, wrong.output, type.shape, wrong.index),
                  to_text(wrong.got, type.dtype));
  verdict.expected = wrong.accepted.text(type.dtype);
  if (bias) {
    verdict.kind = Kind::Precision;
    verdict.observed += fmt::format(", and {} elements are off by {:.2f} ULP {} on average",
                                    with_commas(bias->elements), bias->ulps, bias->direction);
    verdict.expected += " is nearest; either neighbour passes if rounding does not lean one way";
  }
  return verdict;
}

Verdict judge_outcome(const Context& context, const Outcome& outcome) {
  using enum Outcome::Status;
  const Plan& plan = context.plan;
  if (outcome.status == Crashed) {
    Verdict verdict = failure(Kind::Crash, outcome.message, "the worker " + outcome.message,
                              "a result or an error");
    verdict.report = outcome.report;
    return verdict;
  }
  if (outcome.status == HitGuardPage) {
    return failure(Kind::Memory, "wrote out of bounds",
                   "a write outside every tensor, into the heap", "writes to the output alone");
  }
  if (outcome.status == Hung)
    return failure(Kind::Hang, "no answer", outcome.message, "a result or an error");
  if (outcome.status == Unsupported || !plan.meaningless.empty()) {
    return {.status = Status::Unsupported,
            .observed = plan.meaningless.empty() ? printable(outcome.message) : plan.meaningless};
  }
  if (outcome.status == OutOfMemory) return judge_out_of_memory(context, outcome);
  if (outcome.status == Failed) return judge_error(context, outcome);
  const bool raised = outcome.status == Raised;
  if (!raised && !plan.invalid.empty()) {
    return failure(Kind::Error, "no error though " + error_prefix(plan.invalid),
                   "returned " + types_text(outcome.results), "an error, since " + plan.invalid);
  }
  if (!raised && plan.unspecified) return {.status = Status::Vacuous};
  if (auto wrong = raised ? std::nullopt : judge_types(context.c, plan, outcome))
    return *std::move(wrong);

  if (const auto damage = find_damage(context, outcome.memory, raised)) {
    return failure(Kind::Memory, damage->to_input ? "changed an input" : "wrote outside its output",
                   damage->where, "writes to the output alone");
  }
  return raised ? judge_error(context, outcome) : judge_values(context, outcome);
}

// The user's reference gives the dtypes and shapes to expect, too.
Verdict judge_by_reference(const Context& call, const Outcome& outcome,
                           const ReferenceReport& report, bool explains) {
  Plan plan = call.plan;
  const auto expected = std::span(report.expected());
  const size_t count = expected.size() - updated_inputs(call.c, plan).size();
  if (!call.c.is_gradient() && count != result_names(call.c).size())
    return {.status = Status::Unsupported,
            .observed = "the number of the reference's results varies"};
  plan.results.clear();
  for (const EnclosedTensor& result : expected.first(count))
    plan.results.push_back({result.dtype, result.shape});
  const auto judged_by = [&](std::span<const EnclosedTensor> bounds) {
    return judge_outcome({call.c, plan, call.staged, call.accuracy, bounds}, outcome);
  };
  Verdict verdict = judged_by(expected);
  if (call.c.is_program() && !verdict.failed())
    verdict = judge_aliasing(call.c, report.aliases(false), report.aliases(true)).value_or(verdict);
  if (verdict.failed() && verdict.results.empty()) verdict.results = plan.results;
  if (call.c.is_program()) {
    verdict.signals = report.signals();
    return verdict;
  }
  const Tally& tally = verdict.tally;
  verdict.why_measured = report.why_measured();
  if (tally.first && verdict.why_measured) verdict.expected += " (empirical)";
  if (tally.first && explains)
    verdict.stores =
        report.stores_that_explain([&](auto& bounds) { return !judged_by(bounds).failed(); });
  const bool is_vacuous =
      static_cast<double>(tally.vacuous) > kVacuousShare * static_cast<double>(tally.elements);
  if (is_vacuous && !verdict.failed() && !report.first_vacuous().empty())
    verdict.no_derived_bound = "the bound is vacuous after " + report.first_vacuous();
  return verdict;
}

Verdict judge_own(const Context& call, const Outcome& outcome, const Profile& profile,
                  bool explains) {
  if (outcome.message.empty())
    return {.status = Status::Unsupported, .observed = "the device has no reference for it"};
  try {
    const ReferenceReport report(call.c, outcome.message, profile, call.accuracy.flush_subnormals);
    return judge_by_reference(call, outcome, report, explains);
  } catch (const NoDerivedBound& why) {
    return {.status = Status::Unsupported,
            .no_derived_bound = call.c.is_program() ? "" : why.what(),
            .observed = why.what()};
  }
}

// PyTorch's switches that trade precision for speed.
void allow_options(const Case& c, DType common, Accuracy& accuracy) {
  constexpr double kMostSplits = 32;
  accuracy.flush_subnormals |= c.options.flag("flush_denormal", false);
  const auto* precision = c.options.get<std::string>("precision");
  if (precision == nullptr || find_operator(c.op).family != Family::Contraction) return;
  if (common == DType::Float32) {
    accuracy.bf16_factors = *precision == "bf16";
    accuracy.tf32 |= accuracy.bf16_factors || *precision == "tf32";
  } else if (*precision == "fp16_accumulation" && common == DType::Float16) {
    accuracy.stored_totals = INFINITY;
  } else if (*precision == "reduced_precision_reduction" && is_half(common)) {
    accuracy.stored_totals = kMostSplits;
  }
}

}  // namespace

std::string type_text(DType dtype, const Shape& shape) { return name(dtype) + to_text(shape); }

std::string element_name(const Case& c, int output, const Shape& shape, int64_t index) {
  return output_names(c)[output] + (shape.empty() ? "" : to_text(coordinates_of(index, shape)));
}

// A file lists the values of a view that overlaps, and its verdict must not change with that.
Accuracy accuracy_for(const Case& c, DType common, const Profile& profile) {
  Accuracy accuracy = profile.accuracy(c.op, common);
  if (!c.options.empty()) allow_options(c, common, accuracy);
  const Tensor* largest = nullptr;
  for (size_t i = 0; i < c.inputs.size(); ++i) {
    if (is_data(c, i) && (largest == nullptr || c.tensor(i)->numel() > largest->numel()))
      largest = c.tensor(i);
  }
  accuracy.random_data = largest != nullptr &&
                         std::holds_alternative<Random>(largest->contents.base) &&
                         !in_storage_order(c, *largest);
  return accuracy;
}

Verdict judge(const Case& c, const Staged& staged, const Outcome& outcome, const Profile& profile,
              Circumstances circumstances) {
  return judge(c, plan_outputs(c), staged, outcome, profile, circumstances);
}

Verdict judge(const Case& c, const Plan& plan, const Staged& staged, const Outcome& outcome,
              const Profile& profile, Circumstances circumstances) {
  const Operator& op = find_operator(c.op);
  Accuracy accuracy = accuracy_for(c, plan.common, profile);
  accuracy.flush_subnormals |= circumstances.flushes;
  accuracy.random_data |= circumstances.real_data;
  accuracy.searching = circumstances.searching;
  accuracy.any_subgradient = circumstances.any_subgradient;
  accuracy.sampling = circumstances.sampling;
  const Context context{c, plan, staged, accuracy};
  const bool returned = outcome.status == Outcome::Status::Returned;
  Verdict verdict = op.family == Family::Own && returned && plan.meaningless.empty()
                        ? judge_own(context, outcome, profile, circumstances.explains)
                        : judge_outcome(context, outcome);
  if (returned && verdict.failed())
    verdict.configuration = autotuned_configuration(outcome.message);
  verdict.fell_back = outcome.fell_back;
  verdict.coverage = outcome.coverage;
  verdict.retired = retires(outcome.status);
  verdict.invalid = !plan.invalid.empty();
  if (verdict.failed() && verdict.results.empty()) verdict.results = plan.results;
  return verdict;
}

}  // namespace opsieve
