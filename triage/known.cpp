#include "triage/known.h"

#include <fmt/core.h>

#include <algorithm>

#include "core/io/embedded.h"
#include "core/io/toml.h"
#include "ops/signature.h"

namespace opsieve {
namespace {

void read_condition(const Json& value, const Traits& table, Condition& condition) {
  const Names choices = table.values(condition.mask);
  const auto as_word = [](const Json& word) {
    return word.is_string() ? as_string(word) : word.dump();
  };
  for (const std::string& alternative :
       value.is_array() ? as_list(value, as_word) : Names{as_word(value)}) {
    condition.any |= lower(alternative) == "any";
    if (condition.any) continue;
    TraitSet all;
    for (const std::string& part : split(alternative, '+')) {
      const std::string& chosen = condition.facet == "dtype"
                                      ? name(parse_dtype(part))
                                      : choices[choose("value", part, choices)];
      for (size_t i = 0; i < table.all().size(); ++i)
        all[i] = all[i] || (condition.mask[i] && table.all()[i].value == chosen);
    }
    condition.allow(all);
  }
  expect(condition.any || !condition.alternatives.empty(), "at least one value", value);
}

Trigger as_trigger(const Json& value, const std::string& op) {
  const Traits& table = Traits::of(op);
  Names keys = table.facets();
  keys.emplace_back(op == kProgram ? "steps" : "elements");
  expect_object(value, keys);
  Trigger trigger{op};
  optional(value, "elements", trigger.elements, as_integer);
  optional(value, "steps", trigger.steps, [](const Json& list) {
    std::set<Names> steps;
    for (const std::string& text : as_names(list)) steps.insert(parse_step(text));
    return std::vector(steps.begin(), steps.end());
  });
  for (const std::string& facet : table.facets()) {
    if (!value.contains(facet)) continue;
    reading(facet, [&] { read_condition(value[facet], table, trigger.on(facet)); });
  }
  return trigger;
}

ErrorLimit as_limit(const Json& table) {
  const auto as_relative_error = [](const Json& value) {
    expect(value.is_number() && value >= 0 && value <= 1, "a relative error from 0 to 1", value);
    return value.get<double>();
  };
  expect_object(table, {"worst", "typical", "nearby"});
  const double worst = required(table, "worst", as_relative_error);
  ErrorLimit limit{worst, worst, worst};
  optional(table, "typical", limit.typical, as_relative_error);
  optional(table, "nearby", limit.nearby, as_relative_error);
  return limit;
}

KnownIssue as_issue(const Json& table) {
  expect_object(table, {"id", "op", "kind", "manner", "error", "diagnosis", "also", "reason",
                        "link", "example", "trigger"});
  const std::string op =
      required(table, "op", [](const Json& v) { return find_operator(as_string(v)).name; });
  KnownIssue issue{
      .trigger = required(table, "trigger", [&](const Json& v) { return as_trigger(v, op); })};
  optional(table, "id", issue.id, [](const Json& value) {
    // It names a folder of the results.
    const std::string id = as_string(value);
    const auto plain = [](unsigned char c) { return std::isalnum(c) != 0 || c == '-' || c == '_'; };
    expect(id.size() <= 80 && std::ranges::all_of(id, plain), "up to 80 letters, digits, - and _",
           value);
    return id;
  });
  optional(table, "kind", issue.kind, [](const Json& v) {
    return static_cast<Kind>(choose("kind", as_string(v), kKindNames));
  });
  optional(table, "manner", issue.manners, as_names);
  optional(table, "error", issue.limit, as_limit);
  optional(table, "diagnosis", issue.diagnosis, [](const Json& value) {
    const Names parts = split(as_string(value), ':');
    choose("diagnosis", parts.empty() ? "" : parts[0], kMistakes);
    return join(parts, ": ");
  });
  optional(table, "also", issue.also, [&](const Json& value) -> std::optional<Names> {
    if (issue.diagnosis.empty()) throw InputError("it needs a `diagnosis`");
    if (value.is_string() && lower(as_string(value)) == kEveryOperator) return std::nullopt;
    Names ops = as_names(value);
    for (std::string& each : ops) each = find_operator(each).name;
    return ops;
  });
  optional(table, "reason", issue.reason, as_string);
  optional(table, "link", issue.link, as_string);
  optional(table, "example", issue.example, [&](const Json& value) {
    Case example = admit(parse_case(as_string(value)));
    if (example.op != op)
      throw InputError(fmt::format("it is a case of {}, not of {}", example.op, op));
    return example;
  });
  // An entry of kind precision is for a near miss, however wrong its example is on this device.
  if (!issue.limit && issue.example && issue.kind == Kind::Precision) issue.limit = ErrorLimit{};
  return issue;
}

bool fails_alike(const KnownIssue& issue, const Confirmed& failure) {
  const auto same_manner = [&](const std::string& manner) {
    return lower(manner) == lower(failure.manner()) ||
           lower(manner) == lower(failure.verdict.manner);
  };
  return !issue.fixed && (!issue.kind || symptom_of(*issue.kind) == symptom_of(failure.kind())) &&
         (issue.manners.empty() || std::ranges::any_of(issue.manners, same_manner)) &&
         issue.covers(failure);
}

Verdict run_example(Tester& tester, const KnownIssue& issue) {
  const Kind kind = issue.kind.value_or(Kind::Value);
  const bool may_damage_worker = kind <= Kind::Memory || kind == Kind::Flaky;
  Verdict verdict = tester.test(*issue.example, timeout_scale_for(kind));
  if (!verdict.failed() && !tester.device().slow_to_restart())
    verdict = tester.test_alone(*issue.example, timeout_scale_for(kind));
  for (int run = 0; run < 200 && kind == Kind::Flaky && !verdict.failed(); ++run)
    verdict = tester.test(*issue.example);
  if (may_damage_worker && verdict.failed()) tester.retire();
  return verdict;
}

}  // namespace

Confirmed KnownIssue::try_example(Tester& tester) {
  Confirmed tried{{*example, run_example(tester, *this)}};
  const Verdict& verdict = tried.verdict;
  fixed = !verdict.failed() && verdict.status != Verdict::Status::Unsupported;
  if (!verdict.failed()) return tried;
  if (!kind) kind = verdict.kind;
  if (!limit && verdict.symptom() == Kind::Value) limit = error_limit_for(tester, tried);
  example_matches = excuses(tester, tried);
  return tried;
}

std::string KnownIssue::label() const {
  return id.empty() ? fmt::format("number {}, of {}", entry + 1, trigger.op) : id;
}

bool KnownIssue::covers(const Failure& failure) const {
  const Verdict& verdict = failure.verdict;
  if (verdict.symptom() != Kind::Value) return true;
  if (limit && verdict.tally.error.relative > limit->worst) return false;
  return !example || is_ordinary(kind, *example) || !is_ordinary(verdict.kind, failure.c);
}

Excess KnownIssue::excess(const Failure& failure) const {
  const ErrorSize& error = failure.verdict.tally.error;
  if (!limit || !is_ordinary(failure.verdict.kind, failure.c)) return Excess::None;
  if (error.scaled > limit->nearby) return Excess::AboveNearby;
  return error.relative > limit->typical ? Excess::AboveTypical : Excess::None;
}

bool KnownIssue::resembles(const Confirmed& failure) const {
  return fails_alike(*this, failure) && trigger.matches(CaseTraits(failure.c), true) &&
         excess(failure) <= (example_matches ? Excess::AboveTypical : Excess::None);
}

bool KnownIssue::excuses(Tester& tester, const Confirmed& minimal) const {
  CaseTraits classified(minimal.c);
  // An issue on ordinary values also covers the same failure on huge or tiny ones.
  if (kind == Kind::Value && minimal.kind() == Kind::Range &&
      std::ranges::count(trigger.conditions, "values", &Condition::facet) == 0)
    classified.traits &= ~classified.table.of_facet("values");
  return fails_alike(*this, minimal) && trigger.explains(classified) &&
         (excess(minimal) == Excess::None || median_error_is_within(tester, minimal, *limit));
}

bool KnownIssue::stands_for(const Confirmed& failure) const {
  const std::string& op = failure.c.op;
  // One that was accepted for extreme values or for a near miss excuses no plain wrong number.
  const bool is_worse =
      kind > Kind::Flaky && failure.kind() < Kind::Flaky && is_ordinary(failure.kind(), failure.c);
  return !diagnosis.empty() && !fixed && !is_worse &&
         (op == trigger.op || !also || std::ranges::count(*also, op) > 0) &&
         (!example || is_backward(*example) == is_backward(failure.c));
}

KnownIssue KnownIssue::lent_to(const Confirmed& failure) const {
  return {.entry = entry,
          .kind = failure.kind(),
          .example = failure.c,
          .is_lent = true,
          .reason = reason,
          .link = link,
          .built_in = built_in};
}

std::vector<KnownIssue> parse_known(std::string_view text) {
  const Json table = parse_toml(text);
  std::vector<KnownIssue> issues;
  if (table.empty()) return issues;
  required(table, "version", [](const Json& v) { check_version(as_integer(v), kKnownVersion); });
  expect_object(table, {"version", "issue"});
  optional(table, "issue", issues, [](const Json& list) { return as_list(list, as_issue); });
  return issues;
}

const EmbeddedFiles& embedded_known();

Names built_in_known() {
  Names names;
  for (const auto& [file, text] : embedded_known()) names.push_back(Path(file).stem());
  return names;
}

std::vector<KnownIssue> load_known(const std::vector<Path>& paths) {
  std::vector<KnownIssue> all;
  const auto add = [&](std::string_view text, bool built_in) {
    for (KnownIssue& issue : parse_known(text)) {
      issue.entry = all.size();
      issue.built_in = built_in;
      all.push_back(std::move(issue));
    }
  };
  for (const Path& path : paths) {
    std::error_code ignored;
    if (const auto own = embedded_known().find(path.string() + ".toml");
        own != embedded_known().end()) {
      add(own->second, true);
      if (!std::filesystem::is_regular_file(path, ignored)) continue;
    }
    reading(path.string(), [&] {
      if (!std::filesystem::exists(path, ignored))
        throw InputError("no such file; the built-in lists are " + join(built_in_known(), ", "));
      add(read_text(path, kMaxKnownBytes), false);
    });
  }
  return all;
}

}  // namespace opsieve
