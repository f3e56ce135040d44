// One test case for each operator, and one for each finding. What fails the run is a failure.
#include <fmt/core.h>

#include "reports/reports.h"

namespace opsieve {

std::string escape_markup(std::string_view text) {
  std::string escaped;
  while (!text.empty()) {
    const std::string_view line = text.substr(0, text.find('\n'));
    for (const char c : printable(line, SIZE_MAX)) {
      const bool special = std::string_view("&<>\"'").find(c) != std::string_view::npos;
      escaped += special ? fmt::format("&#{};", int{c}) : std::string(1, c);
    }
    if (line.size() < text.size()) escaped += '\n';
    text.remove_prefix(std::min(text.size(), line.size() + 1));
  }
  return escaped;
}

std::string junit_xml(const Run& run) {
  std::string cases;
  int tests = 0;
  int failures = 0;
  int skipped = 0;
  const auto add = [&](const std::string& op, const std::string& name, std::string_view tag,
                       const std::string& message, const std::string& body) {
    ++tests;
    failures += tag == "failure";
    skipped += tag == "skipped";
    const std::string attribute =
        message.empty() ? "" : fmt::format(R"( message="{}")", escape_markup(printable(message)));
    cases += fmt::format(
        "    <testcase classname=\"opsieve.{}\" name=\"{}\">\n      <{}{}>{}</{}>\n    "
        "</testcase>\n",
        op, escape_markup(name), tag, attribute, escape_markup(body), tag);
  };
  for (const Operator* op : run.statistics.operators()) {
    const OpCounts& n = run.statistics.by_op.at(op->name);
    const std::string counts = fmt::format(
        "{} judged, {} failed, {} vacuous, {} unsupported, {} skipped, {} on the CPU as a fallback",
        n.judged, n.failed, n.vacuous, n.unsupported, n.skipped, n.fallback);
    const bool checked = n.checked() > 0;
    if (n.failed == 0)
      add(op->name, op->name, checked ? "system-out" : "skipped",
          checked ? "" : "nothing was checked", counts);
  }
  for (const auto& [op, checked] : run.too_few()) {
    add(op, "enough cases", run.min_cases ? "failure" : "skipped",
        fmt::format("too few cases: {} of {}", checked, run.enough_cases()), "");
  }
  if (!run.error.empty()) add("run", "ran to its end", "failure", run.error, "");
  for (const Finding& f : run.findings) {
    add(f.example.c.op, f.id, run.fails(f) ? "failure" : "skipped",
        f.standing() + ": " + f.headline(), plain_table(describe_finding(run, f)));
  }
  return fmt::format(
      "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites>\n  <testsuite name=\"opsieve {}\" "
      "tests=\"{}\" "
      "failures=\"{}\" errors=\"0\" skipped=\"{}\" time=\"{:.3f}\">\n{}  "
      "</testsuite>\n</testsuites>\n",
      escape_markup(printable(run.setup.device.name)), tests, failures, skipped, run.seconds,
      cases);
}

}  // namespace opsieve
