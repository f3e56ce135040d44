#include "properties/programs/shrink_program.h"

#include "core/io/case_file.h"
#include "ops/gradient/gradient_case.h"
#include "ops/signature.h"
#include "properties/generate/draw_case.h"
#include "properties/generate/draw_gradients.h"
#include "properties/programs/program_edits.h"
#include "properties/programs/simpler_programs.h"
#include "properties/shrink/simplicity.h"

namespace opsieve {
namespace {

// A compilation has a fixed cost of several small programs, so candidates go in batches.
constexpr size_t kStepsInBatch = 64;

struct EditedProgram {
  Case c;
  ProgramEdits edits;
};

class ProgramShrinker {
 public:
  ProgramShrinker(Tester& tester, Failure failure, const ShrinkLimits& limits)
      : tester_(tester), limits_(limits), best_(std::move(failure)) {}

  Failure run(std::initializer_list<ShrinkStage> stages) {
    for (bool progress = true; progress;) {
      progress = false;
      for (const ShrinkStage stage : stages) {
        while (improve(stage)) progress = true;
      }
    }
    return best_;
  }

 private:
  std::optional<EditedProgram> edited(ProgramEdits edits) {
    Case c = best_.c;
    for (const ProgramEdit& edit : edits) edit(c);
    std::optional<Case> valid = tidy(std::move(c));
    if (!valid || !simpler(*valid, best_.c) || passed_.contains(stable_hash(to_json(*valid))))
      return std::nullopt;
    return EditedProgram{*std::move(valid), std::move(edits)};
  }

  bool fails_alike(const Verdict& verdict) const {
    const ErrorSize& error = verdict.tally.error;
    return same_failure(best_.verdict, verdict) && (!verdict.near || best_.verdict.near) &&
           error.relative >= limits_.least_error.relative &&
           error.scaled >= limits_.least_error.scaled;
  }

  // Keeps those that fail. Returns the first of them.
  std::optional<Failure> keep_failing(std::vector<EditedProgram>& batch) {
    std::vector<Case> cases;
    std::ranges::transform(batch, std::back_inserter(cases), &EditedProgram::c);
    const std::vector<Verdict> verdicts = tester_.test_together(cases);
    std::optional<Failure> first;
    std::vector<EditedProgram> failing;
    for (size_t i = 0; i < cases.size(); ++i) {
      if (!fails_alike(verdicts[i])) {
        passed_.insert(stable_hash(to_json(cases[i])));
        continue;
      }
      if (!first) first = {cases[i], verdicts[i]};
      failing.push_back(std::move(batch[i]));
    }
    batch = std::move(failing);
    return first;
  }

  // Edits that each keep the failure mostly do so together.
  std::optional<Failure> combine(const std::vector<EditedProgram>& failing) {
    std::vector<EditedProgram> combined;
    EditedProgram last = failing[0];
    for (const EditedProgram& next : std::span(failing).subspan(1)) {
      ProgramEdits edits = last.edits;
      edits.push_back(next.edits[0]);
      std::optional<EditedProgram> both = edited(std::move(edits));
      if (both && simpler(both->c, last.c)) combined.insert(combined.begin(), last = *both);
    }
    return keep_failing(combined);
  }

  bool improve(ShrinkStage stage) {
    if (clock_.seconds() > limits_.seconds) return false;
    std::vector<EditedProgram> all;
    for (const ProgramEdit& edit : stage(best_.c, tester_.calls_of(best_.c))) {
      std::optional<EditedProgram> candidate = edited({edit});
      if (candidate && std::ranges::count(all, candidate->c, &EditedProgram::c) == 0)
        all.push_back(*std::move(candidate));
    }
    std::ranges::stable_sort(all, simpler, &EditedProgram::c);
    for (auto next = all.begin(); next != all.end() && clock_.seconds() <= limits_.seconds;) {
      std::vector<EditedProgram> batch;
      for (size_t steps = 0; next != all.end() && steps < kStepsInBatch; ++next)
        steps += batch.emplace_back(*next).c.steps.size();
      if (const std::optional<Failure> simplest = keep_failing(batch)) {
        best_ = combine(batch).value_or(*simplest);
        return true;
      }
    }
    return false;
  }

  Tester& tester_;
  const ShrinkLimits& limits_;
  Failure best_;
  Stopwatch clock_;
  std::unordered_set<uint64_t> passed_;
};

// A program of one step has that call's own incoming gradients. A longer one's are made up.
Case with_gradients(Case call, const Case& program, Draw& draw) {
  if (!find_operator(call.op).gradient || call.form != Form::Function) return call;
  draw_gradients(draw, call, {.moderate = true});
  if (program.steps.size() > 1 || !call.is_gradient()) return call;
  std::ranges::fill(call.grad_outputs, None{});
  for (size_t i = 0; i < program.returns.size(); ++i) {
    if (!program.returns[i].is_input())
      call.grad_outputs[program.returns[i].index] = program.grad_outputs[i];
  }
  call.requires_grad.clear();
  for (const auto& [input, ref] : program.steps[0].reads) {
    if (std::ranges::count(program.requires_grad, ref.index) > 0 && is_differentiable(call, input))
      call.requires_grad.push_back(input);
  }
  return signature_error(call).empty() ? call : forward_call(call);
}

// A step that fails in the same way as a single call, on the values that it gets in the program.
std::optional<Failure> failing_step(Tester& tester, const Failure& failure) {
  std::vector<Case> calls = tester.calls_of(failure.c);
  Draw draw(0);
  const size_t steps = calls.size();
  const auto add_gradient_of = [&](const Case& call) {
    Case backward = failure.c.is_gradient() ? with_gradients(call, failure.c, draw) : call;
    if (backward.is_gradient()) calls.push_back(std::move(backward));
  };
  for (size_t i = 0; i < steps; ++i) add_gradient_of(calls[i]);
  // A call's own bound may be a little wider, and its incoming gradient is made up. So it may take
  // other values for the call to show the near miss that it gave the program.
  const size_t other_values = tester.compiles_together() ? 8 : 200;
  const Verdict& whole = failure.verdict;
  const size_t as_given = calls.size();
  for (size_t i = 0; whole.near && i < other_values * steps; ++i) {
    calls.push_back(redraw_values(draw, calls[i % steps], {.step = true}));
    add_gradient_of(calls.back());
  }
  const std::vector<Verdict> verdicts = tester.test_together(calls);
  const Kind symptom = whole.kind == Kind::Compile ? Kind::Error : whole.symptom();
  for (size_t i = 0; i < calls.size(); ++i) {
    if (!verdicts[i].failed() || verdicts[i].symptom() != symptom) continue;
    if (i >= as_given && verdicts[i].kind != Kind::Precision) continue;
    if (const Verdict alone = tester.test(calls[i]); alone.failed()) return {{calls[i], alone}};
  }
  return std::nullopt;
}

}  // namespace

Failure reduce_program(Tester& tester, const Failure& failure, const ShrinkLimits& limits) {
  Failure reduced = ProgramShrinker(tester, failure, limits).run({fewer_parts});
  if (std::optional<Failure> call = failing_step(tester, reduced)) return *std::move(call);
  reduced.verdict = tester.test(reduced.c);
  return same_failure(failure.verdict, reduced.verdict) ? reduced : failure;
}

Failure shrink_program(Tester& tester, const Failure& failure, const ShrinkLimits& limits) {
  const Failure shrunk = ProgramShrinker(tester, failure, limits).run({fewer_parts, plainer_parts});
  return failing_step(tester, shrunk).value_or(shrunk);
}

}  // namespace opsieve
