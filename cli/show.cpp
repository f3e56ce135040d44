#include <fmt/core.h>

#include "cli/commands.h"
#include "cli/output.h"
#include "ops/outputs.h"
#include "ops/signature.h"
#include "oracles/judge.h"
#include "reports/reports.h"

namespace opsieve {
namespace {

Table accepted_rows(const Case& c, const Profile& profile) {
  constexpr int64_t kShown = 12;
  const Operator& op = find_operator(c.op);
  const Plan plan = plan_outputs(c);
  if (!plan.meaningless.empty()) return {{"unsupported", plan.meaningless}};
  if (!plan.invalid.empty()) {
    Table rows{{"an error", "since " + printable(plan.invalid)}};
    if (!plan.wording.empty()) rows.push_back({"that says", plan.wording});
    return rows;
  }
  if (plan.unspecified) return {{"unspecified", "any result or an error, but no crash"}};

  if (c.is_program()) {
    Table rows;
    for (size_t i = 0; i < plan.results.size(); ++i)
      rows.push_back({output_names(c)[i], type_text(plan.results[i].dtype, plan.results[i].shape)});
    rows.push_back({"values", "their bounds come from a trace, which `replay` makes with PyTorch"});
    return rows;
  }

  const Staged staged = stage(c);
  const std::unique_ptr<Reference> reference =
      reference_for({c, plan, staged, accuracy_for(c, plan.common, profile)});
  Table rows;
  for (int output = 0; output < std::ssize(plan.results); ++output) {
    const auto& [dtype, shape] = plan.results[output];
    if (!shape.empty()) rows.push_back({output_names(c)[output], type_text(dtype, shape)});
    for (int64_t i = 0; i < std::min(numel(shape), kShown); ++i) {
      const Accepted accepted = reference->accepted(output, i);
      std::string text = accepted.text(dtype);
      const bool is_range =
          accepted.intervals.size() == 1 && accepted.intervals[0].lo < accepted.intervals[0].hi;
      if (is_range && !accepted.any)
        text = fmt::format("{} (from {})", to_text(accepted.truth, dtype), text);
      rows.push_back(
          {element_name(c, output, shape, i), shape.empty() ? name(dtype) + " " + text : text});
    }
    if (numel(shape) > kShown)
      rows.push_back({"...", counted(numel(shape) - kShown, "more element")});
  }
  if (op.family == Family::Selection && !c.is_gradient())
    rows.push_back({"where", "the indices of a row are distinct, and point at its values"});
  if (plan.may_raise || reference->may_raise()) rows.push_back({"or", "an error"});
  return rows;
}

}  // namespace

int show_case(const Options& options) {
  const Profile profile = profile_for({}, options.profile);
  const Case c = load_case(options.paths[0], options.memory_limit);
  print_out(fmt::format("{}\nAccepted under the profile {}:\n{}", plain_table(describe_case(c)),
                        printable(profile.name()), plain_table(accepted_rows(c, profile), "  ")));
  return kNothingNew;
}

}  // namespace opsieve
