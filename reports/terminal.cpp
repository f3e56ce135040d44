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

std::string terminal_report(const Run& run) {
  std::string text = fmt::format("{}: {}\n\n{}", printable(run.setup.device.name), run.description,
                                 plain_table(operator_table(run)));
  for (const Finding& finding : run.findings) {
    const std::optional<Sighting>& seen = finding.first_seen;
    const std::string heading = fmt::format("{} {}: {} ({})", finding.standing(), finding.id,
                                            seen ? seen->manner : finding.example.verdict.manner,
                                            counted(finding.cases, seen ? "call" : "case"));
    if (finding.is_new() || !finding.source.empty()) {
      text += "\n" + heading + "\n" + plain_table(describe_finding(run, finding), "  ");
    } else {
      const std::string reason = finding.known
                                     ? printable(finding.known->reason + " " + finding.known->link)
                                     : finding.headline();
      Table rows{{"when", finding.trigger.text()}, {finding.known ? "reason" : "got", reason}};
      if (seen) rows.insert(rows.begin(), {"first", printable(seen->origin.text(), 1000)});
      text += "\n" + heading + "\n" + plain_table(rows, "  ");
    }
  }
  if (const Table devices = device_table(run); !devices.empty())
    text += "\n" + plain_table(devices);
  if (const Names lines = remarks(run); !lines.empty()) text += "\n" + join(lines, "\n") + "\n";
  return text + fmt::format("\n{}. Report: {}\n", run.outcome_text(),
                            printable((run.out / "report.html").string(), 4000));
}

}  // namespace opsieve
