#include <fmt/core.h>

#include <algorithm>

#include "reports/reports.h"

namespace opsieve {

std::string plain_table(const Table& table, const std::string& indent) {
  std::vector<size_t> widths;
  std::vector<bool> numeric;
  for (const Row& row : table) {
    widths.resize(std::max(widths.size(), row.size()));
    numeric.resize(widths.size(), table.size() > 1);
    for (size_t i = 0; i < row.size(); ++i) {
      widths[i] = std::max(widths[i], row[i].size());
      if (&row != table.data() &&
          (i == 0 || row[i].find_first_not_of("0123456789,.%<=> -") != std::string::npos))
        numeric[i] = false;
    }
  }
  std::string text;
  for (const Row& row : table) {
    std::string line = indent;
    for (size_t i = 0; i < row.size(); ++i) {
      line += numeric[i] && widths.size() > 2 ? fmt::format("{:>{}}  ", row[i], widths[i])
                                              : fmt::format("{:<{}}  ", row[i], widths[i]);
    }
    text += line.substr(0, line.find_last_not_of(' ') + 1) + "\n";
  }
  return text;
}

namespace {

// With more than these, a run shows one finding of each cause whole, and only its total of cases.
constexpr size_t kFewFindings = 6;
constexpr size_t kFewOperators = 30;

std::string heading_of(const Finding& finding) {
  const std::optional<Sighting>& seen = finding.first_seen;
  return fmt::format("{} {}: {} ({})", finding.standing(), finding.id,
                     seen ? seen->manner : finding.example.verdict.manner,
                     counted(finding.cases, seen ? "call" : "case"));
}

std::string finding_text(const Run& run, const Finding& finding) {
  Table rows;
  if (finding.is_new() || !finding.source.empty()) {
    rows = describe_finding(run, finding);
  } else {
    const std::string reason = finding.known
                                   ? printable(finding.known->reason + " " + finding.known->link)
                                   : finding.headline();
    rows = {{"when", finding.trigger.text()}, {finding.known ? "reason" : "got", reason}};
    if (finding.first_seen)
      rows.insert(rows.begin(), {"first", printable(finding.first_seen->origin.text(), 1000)});
  }
  return "\n" + heading_of(finding) + "\n" + plain_table(rows, "  ");
}

// Its last column has any length, so that a long title pushes nothing off the screen.
std::string causes_text(std::span<const Cause> causes) {
  Table rows;
  for (const Cause& cause : causes) {
    rows.push_back({cause.worst().standing(), name(cause.worst().kind),
                    cause.operators_text() + ": " + printable(cause.title, 200)});
  }
  return causes.empty() ? "" : "\nCauses, worst first:\n" + plain_table(rows, "  ");
}

std::string findings_text(const Run& run, std::span<const Cause> causes) {
  std::string text;
  // An audit's are in the order in which they happened, and a replay's stand for files.
  if (run.audited || run.command == "replay") {
    for (const Finding& finding : run.findings) text += finding_text(run, finding);
    return text;
  }
  const size_t count_new = std::ranges::count_if(run.findings, &Finding::is_new);
  for (const Cause& cause : causes) {
    const bool is_new = cause.worst().is_new();
    if ((is_new ? count_new : run.findings.size() - count_new) <= kFewFindings) {
      for (const Finding* finding : cause.findings) text += finding_text(run, *finding);
    } else if (is_new) {
      Names others;
      for (const Finding* finding : std::span(cause.findings).subspan(1))
        others.push_back(finding->id);
      text += finding_text(run, cause.worst());
      if (!others.empty()) text += "  also      " + first_few(others, 4) + "\n";
    }
  }
  return text;
}

std::string counts_text(const Run& run) {
  const Table table = operator_table(run);
  if (table.size() <= kFewOperators || run.audited) return plain_table(table);
  const OpCounts total = run.statistics.total();
  return fmt::format(
      "{}: {} judged, of which {} failed and {} were vacuous; {} unsupported, {} skipped\n",
      counted(std::ssize(table) - 1, "operator"), counted(total.judged, "case"),
      with_commas(total.failed), with_commas(total.vacuous), with_commas(total.unsupported),
      with_commas(total.skipped));
}

}  // namespace

std::string terminal_report(const Run& run) {
  const std::vector<Cause> causes = run.causes();
  std::string text = fmt::format("{}: {}\n", printable(run.setup.device.name), run.description) +
                     causes_text(causes) + findings_text(run, causes) + "\n" + counts_text(run);
  if (const Table devices = device_table(run); !devices.empty())
    text += "\n" + plain_table(devices);
  if (const Names lines = remarks(run); !lines.empty()) text += "\n" + join(lines, "\n") + "\n";
  return text + fmt::format("\n{}. Report: {}\n", run.outcome_text(),
                            printable((run.out / "report.html").string(), 4000));
}

}  // namespace opsieve
