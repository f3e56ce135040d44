#include "triage/accept.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <regex>
#include <set>

#include "core/io/case_file.h"
#include "core/io/toml.h"

namespace opsieve {
namespace {

std::string toml_list(const Names& items) {
  Names quoted;
  for (const std::string& item : items) quoted.push_back(json_string(printable(item)));
  return quoted.size() == 1 ? quoted[0] : "[" + join(quoted, ", ") + "]";
}

// To two digits, rounded up.
std::string limit_text(double limit) { return fmt::format("{:.2g}", std::min(limit * 1.05, 1.0)); }

// An entry for a finding, and for those that have its diagnosis.
struct Accepting {
  const Finding* finding;
  std::vector<const Finding*> alike;
};

// A rounding or an overflow that several unrelated operators have is a habit of the device. A plain
// wrong number in a further operator is news, whatever its cause.
std::string cause_text(const Accepting& entry) {
  constexpr size_t kFewestForAHabit = 3;
  if (!entry.finding->diagnosis) return "";
  std::set<std::string> others;
  std::set<std::string> stems{stem_of(entry.finding->example.c.op)};
  for (const Finding* other : entry.alike) {
    others.insert(other->example.c.op);
    stems.insert(stem_of(other->example.c.op));
  }
  others.erase(entry.finding->example.c.op);
  const std::string text = "diagnosis = " + toml_list({entry.finding->diagnosis->name}) + "\n";
  if (entry.finding->kind > Kind::Flaky && stems.size() >= kFewestForAHabit)
    return text + fmt::format("also = \"{}\"\n", kEveryOperator);
  return others.empty() ? text
                        : text + "also = " + toml_list({others.begin(), others.end()}) + "\n";
}

std::vector<Accepting> entries_for(std::span<const Finding> findings) {
  std::vector<Accepting> entries;
  for (Cause& cause : causes_of(findings)) {
    std::erase_if(cause.findings, [](const Finding* f) { return !can_accept(*f); });
    std::ranges::stable_sort(cause.findings, {}, &Finding::kind);
    std::map<std::pair<bool, bool>, std::optional<size_t>> by_pass_and_layout;
    for (const Finding* finding : cause.findings) {
      const Case& c = finding->example.c;
      auto& diagnosed = by_pass_and_layout[{is_backward(c), c.any_tensor(has_own_layout)}];
      if (finding->diagnosis && diagnosed) {
        entries[*diagnosed].alike.push_back(finding);
        continue;
      }
      if (finding->diagnosis) diagnosed = entries.size();
      entries.push_back({finding});
    }
  }
  return entries;
}

std::string entry_text(const Accepting& entry) {
  const Finding& finding = *entry.finding;
  Case example = finding.example.c;
  example.note.clear();
  // A literal string ends at three quotes and takes no DEL. JSON can spell both another way.
  std::string json;
  for (const char c : to_json(example))
    json += c == '\'' ? "\\u0027" : c == '\x7F' ? "\\u007f" : std::string(1, c);
  std::string text =
      fmt::format("\n[[issue]]\nid = \"{}\"\nop = \"{}\"\nkind = \"{}\"\nmanner = {}\n", finding.id,
                  example.op, name(finding.kind), toml_list(finding.manners));
  if (finding.limit) {
    const auto [worst, typical, nearby] = *finding.limit;
    text += fmt::format("error = {{ worst = {}{}{} }}\n", limit_text(worst),
                        typical < worst ? ", typical = " + limit_text(typical) : "",
                        nearby < worst ? ", nearby = " + limit_text(nearby) : "");
  }
  text += cause_text(entry);
  text += fmt::format("reason = {}\nlink = \"\"\nexample = '''\n{}'''\n\n[issue.trigger]\n",
                      toml_list({finding.reason()}), json);
  for (const Condition& condition : finding.trigger.conditions) {
    const bool bare = condition.facet.find(' ') == std::string::npos;
    text += fmt::format("{} = {}\n", bare ? condition.facet : json_string(condition.facet),
                        toml_list(finding.trigger.alternatives(condition)));
  }
  if (example.is_program()) {
    Names steps;
    std::ranges::transform(finding.trigger.steps, std::back_inserter(steps), step_text);
    return steps.empty() ? text : text + fmt::format("steps = {}\n", toml_list(steps));
  }
  return text + fmt::format("elements = {}\n", finding.trigger.elements.value_or(1));
}

// Every file of an earlier version is also one of a later.
std::string with_version(const std::string& text, int version) {
  const std::regex older(
      fmt::format(R"(((?:^|\n)[ \t]*["']?version["']?[ \t]*=[ \t]*)[1-{}])", version),
      std::regex::icase);
  return std::regex_replace(text, older, fmt::format("$01{}", version),
                            std::regex_constants::format_first_only);
}

}  // namespace

int64_t append_known(const Path& path, std::span<const Finding> findings) {
  const std::vector<Accepting> entries = entries_for(findings);
  std::string text;
  if (std::filesystem::exists(path)) text = read_text(path, kMaxKnownBytes);
  // The oldest version that can hold them, so that an earlier release reads what it can.
  const auto needs_latest = [](const Accepting& entry) {
    const Case& c = entry.finding->example.c;
    const auto& conditions = entry.finding->trigger.conditions;
    return std::ranges::count(conditions, kStridesFacet, &Condition::facet) > 0 || c.is_program() ||
           entry.finding->diagnosis || c.options.find(kGuardPages) != nullptr;
  };
  const int version = std::ranges::any_of(entries, needs_latest) ? kKnownVersion : 3;
  if (!entries.empty()) text = with_version(text, version);
  const bool crlf = text.find("\r\n") != std::string::npos;
  std::string added = text.empty() || text.ends_with('\n') ? "" : "\n";
  if (parse_toml(text).empty()) {
    added += fmt::format(
        "# Known issues, for opsieve --known. Give each a reason and a link.\nversion = {}\n",
        version);
  }
  for (const Accepting& entry : entries) added += entry_text(entry);
  for (const char c : added) text += c == '\n' && crlf ? "\r\n" : std::string(1, c);
  reading(path.string() + ": cannot add to it", [&] { return parse_known(text); });
  write_text(path, text);
  return std::ssize(entries);
}

}  // namespace opsieve
