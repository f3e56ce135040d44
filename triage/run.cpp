#include "triage/run.h"

#include <fmt/core.h>

#include <algorithm>

namespace opsieve {

void OpCounts::add(const Case& c, const Verdict& verdict) {
  constexpr size_t kMaxReasons = 32;
  if (verdict.status == Verdict::Status::Unsupported) {
    ++unsupported;
    const std::string reason = printable(verdict.observed, 90);
    const bool listed =
        unsupported_by_reason.size() < kMaxReasons || unsupported_by_reason.contains(reason);
    ++unsupported_by_reason[listed ? reason : "other reasons"];
    return;
  }
  ++judged;
  if (verdict.why_measured) ++empirical_by_reason[*verdict.why_measured];
  gradients += c.is_gradient();
  failed += verdict.failed();
  vacuous += verdict.status == Verdict::Status::Vacuous;
  fallback += verdict.fell_back;
  invalid += verdict.invalid;
  elements += verdict.tally.elements;
  vacuous_elements += verdict.tally.vacuous;
  not_sampled_elements += verdict.tally.not_sampled;
}

OpCounts& OpCounts::operator+=(const OpCounts& other) {
  for (const auto count :
       {&OpCounts::judged, &OpCounts::gradients, &OpCounts::failed, &OpCounts::vacuous,
        &OpCounts::fallback, &OpCounts::invalid, &OpCounts::unsupported, &OpCounts::skipped,
        &OpCounts::elements, &OpCounts::vacuous_elements, &OpCounts::not_sampled_elements}) {
    this->*count += other.*count;
  }
  for (const auto& [reason, count] : other.unsupported_by_reason)
    unsupported_by_reason[reason] += count;
  for (const auto& [reason, count] : other.empirical_by_reason)
    empirical_by_reason[reason] += count;
  return *this;
}

Statistics& Statistics::operator+=(const Statistics& other) {
  for (const auto& [op, counts] : other.by_op) by_op[op] += counts;
  histograms += other.histograms;
  return *this;
}

OpCounts Statistics::total() const {
  OpCounts sum;
  for (const auto& [op, counts] : by_op) sum += counts;
  return sum;
}

std::vector<const Operator*> Statistics::operators() const {
  std::vector<const Operator*> counted;
  for (const Operator* op : counted_operators()) {
    if (by_op.contains(op->name) && &find_operator(op->name) == op) counted.push_back(op);
  }
  return counted;
}

FailOn FailOn::parse(const Names& words) {
  Names choices = kKindNames;
  choices.insert(choices.end(), {"all", "none"});
  FailOn chosen;
  for (size_t kind = 0; kind < kKindNames.size() && !words.empty(); ++kind)
    chosen.spared.insert(static_cast<Kind>(kind));
  const Names kinds = split(join(words, ","), ',');
  if (kinds.empty() && !words.empty()) throw InputError("expected " + join_or(choices));
  bool all = false;
  for (const std::string& word : kinds) {
    const size_t choice = choose("kind", word, choices);
    all |= choices[choice] == "all";
    chosen.spared.erase(static_cast<Kind>(choice));
  }
  return all ? FailOn{} : chosen;
}

bool Run::has_new() const { return std::ranges::any_of(findings, &Finding::is_new); }

std::vector<std::pair<std::string, int64_t>> Run::too_few() const {
  std::vector<std::pair<std::string, int64_t>> few;
  for (const std::string& op : chosen) {
    const auto counts = statistics.by_op.find(op);
    const int64_t checked = counts == statistics.by_op.end() ? 0 : counts->second.checked();
    if (checked < enough_cases()) few.emplace_back(op, checked);
  }
  return few;
}

std::string Run::too_few_text() const {
  Names parts;
  for (const auto& [op, checked] : too_few())
    parts.push_back(fmt::format("{} ({})", op, with_commas(checked)));
  return fmt::format("fewer than {} were checked of {}", counted(enough_cases(), "case"),
                     join(parts, ", "));
}

std::string Run::outcome_text() const {
  const auto standing = [&](const char* word) {
    return std::ranges::count(findings, word, &Finding::standing);
  };
  std::string judged = counted(statistics.total().judged, "case");
  if (audited) {
    const OverloadCounts total = audited->total();
    // Rounded down, so that 100% means all.
    const int64_t tenths = 1000 * total.judged / std::max<int64_t>(total.calls(), 1);
    judged = fmt::format("{} of {} ({}.{}%)", with_commas(total.judged),
                         counted(total.calls(), "call"), tenths / 10, tenths % 10);
  }
  std::string text =
      fmt::format("{} judged in {:.1f} s{}; {}", judged, seconds,
                  !error.empty() ? ", then an error"
                  : interrupted  ? ", then interrupted"
                                 : "",
                  has_new() ? counted(standing("new"), "new finding") : "no new finding");
  const int64_t new_causes =
      std::ranges::count_if(causes(), [](const Cause& cause) { return cause.worst().is_new(); });
  if (new_causes < standing("new")) text += " of " + counted(new_causes, "cause");
  if (const int64_t failing = std::ranges::count_if(findings, fails); failing < standing("new"))
    text += fmt::format(" ({} of a kind that fails the run)",
                        failing == 0 ? "none" : with_commas(failing));
  for (const char* word : {"known", "shared"}) {
    if (standing(word) > 0) text += fmt::format(", {} {}", standing(word), word);
  }
  if (!fixed.empty()) text += fmt::format(", {} fixed", fixed.size());
  if (const int64_t few = std::ssize(too_few()); few > 0)
    text += fmt::format("; too few cases of {}", counted(few, "operator"));
  return text;
}

std::string Run::replay_command(const Finding& finding) const {
  // Only a path can start with a dash.
  const auto no_option = [](const std::string& word) {
    return word.starts_with('-') ? "./" + word : word;
  };
  Names words{"opsieve", "replay", "--device", finding.device.name};
  const auto add = [&](const char* option, const std::string& value) {
    words.insert(words.end(), {option, no_option(value)});
  };
  if (finding.device.is_python() && finding.device.python != DeviceSpec{}.python)
    add("--python", finding.device.python);
  if (!finding.device.impl.empty()) add("--impl", finding.device.impl);
  if (finding.device.timeout) add("--timeout", fmt::format("{}", *finding.device.timeout));
  if (finding.profile != profile_for(finding.device).name()) add("--profile", finding.profile);
  words.push_back(no_option(out / finding.folder() / "case.json"));
  std::ranges::transform(words, words.begin(), shell_quote);
  return join(words, " ");
}

}  // namespace opsieve
