// A summary for a CI job, and a bug report for each finding.
#include <fmt/core.h>

#include "core/io/case_file.h"
#include "ops/program/steps.h"
#include "ops/signature.h"
#include "reports/reports.h"

namespace opsieve {
namespace {

// More backticks than the text has in a row, and at least `least`.
std::string fence_for(std::string_view text, size_t least) {
  std::string fence(least, '`');
  while (text.find(fence) != std::string_view::npos) fence += '`';
  return fence;
}

// In a code span nothing is markup, a link or a mention.
std::string code(std::string_view outside_text) {
  const std::string text = printable(outside_text, 4000);
  return fmt::format("{0} {1} {0}", fence_for(text, 1), text);
}

std::string block(const std::string& text, std::string_view language = "text") {
  return fmt::format("{0}{1}\n{2}{0}\n", fence_for(text, 3), language, text);
}

std::string cell(const std::string& text) {
  std::string escaped;
  for (const char c : printable(text)) {
    const bool special = std::string_view("\\`*[]<>|&!~@:").find(c) != std::string_view::npos;
    escaped += special ? fmt::format("&#{};", int{c}) : std::string(1, c);
  }
  return escaped;
}

std::string markdown_table(const Table& table) {
  std::string text;
  for (const Row& row : table) {
    for (const std::string& each : row) text += "| " + cell(each) + " ";
    text += "|\n";
    for (size_t i = 0; &row == table.data() && i <= row.size(); ++i)
      text += i < row.size() ? "|---" : "|\n";
  }
  return text.empty() ? text : text + "\n";
}

}  // namespace

std::string markdown_summary(const Run& run) {
  std::string text =
      fmt::format("## opsieve {} on {}\n\n{}.\n\n{}\n\n", run.command, code(run.setup.device.name),
                  run.outcome_text(), code(run.description));
  const std::vector<Cause> causes = run.causes();
  text += markdown_table(cause_table(causes));
  for (const std::string& remark : remarks(run)) text += "- " + code(remark) + "\n";
  for (const Cause& cause : causes) {
    const Finding& worst = cause.worst();
    text += fmt::format("\n### {}: {}\n\n`{}`\n\n{}", worst.standing(), cell(cause.title), worst.id,
                        block(plain_table(describe_finding(run, worst))));
    Names others;
    for (const Finding* f : std::span(cause.findings).subspan(1))
      others.push_back("`" + f->id + "`");
    if (!others.empty()) text += "\nAlso " + join(others, ", ") + ".\n";
  }
  return text + "\n### Cases\n\n" + markdown_table(device_table(run)) +
         markdown_table(operator_table(run));
}

std::string markdown_bug_report(const Run& run, const Finding& finding) {
  const Confirmed& example = finding.example;
  const std::optional<Repro>& repro = finding.repro;
  Names steps;
  std::ranges::transform(example.c.steps, std::back_inserter(steps), step_name);
  const std::string subject =
      steps.empty() ? call_text(example.c, finding.kernels) : join(steps, ", ");
  std::string text = fmt::format("# {}: {}\n\n", code(subject), code(example.verdict.manner));
  text += fmt::format("- Observed: {}\n- Expected: {}\n", code(example.verdict.observed),
                      code(example.verdict.expected));
  if (const std::string truth = true_value_text(example.verdict); !truth.empty())
    text += "- True value: " + code(truth) + "\n";
  if (const std::optional<Diagnosis>& found = finding.diagnosis)
    text += "- Likely cause: " + code(found->title + ": " + found->detail) + "\n";
  text += "- When: " + code(finding.trigger.text()) + "\n\n";
  if (!example.verdict.report.empty()) text += block(example.verdict.report + "\n") + "\n";
  text += "## To reproduce\n\n";
  text += repro ? block(repro->text, repro->language)
                : block(to_json(example.c), "json") + "\n" +
                      block(run.replay_command(finding) + "\n", "sh");
  return text + fmt::format(
                    "\n## Versions and hardware\n\n- Device: {}\n- {}\n- Found by opsieve {} as "
                    "`{}`, with the profile {}\n",
                    code(finding.device.name), code(finding.device_description), OPSIEVE_VERSION,
                    finding.id, code(finding.profile));
}

}  // namespace opsieve
