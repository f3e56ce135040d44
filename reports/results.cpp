// The results folder, and its summary for programs.
#include "core/io/case_file.h"
#include "core/io/json.h"
#include "reports/audit_report.h"
#include "reports/repro.h"

namespace opsieve {
namespace {

constexpr int kSummaryVersion = 1;

Json finding_json(const Run& run, const Finding& f) {
  const auto path = [&](const std::string& file) { return (f.folder() / file).string(); };
  const std::optional<Repro>& repro = f.repro;
  Json json{{"id", f.id},
            {"op", f.example.c.op},
            {"kind", name(f.kind)},
            {"shared", f.shared()},
            {"known", f.known.has_value()},
            {"case", path("case.json")},
            {"repro", repro ? Json(path(repro->file)) : Json()},
            {"report", path("report.md")},
            {"cases", f.cases},
            {"trigger", f.trigger.text()},
            {"manner", f.example.verdict.manner},
            {"got", f.example.verdict.observed},
            {"accepted", f.example.verdict.expected}};
  json["fails"] = run.fails(f);
  if (const std::string truth = true_value_text(f.example.verdict); !truth.empty())
    json["true"] = truth;
  if (f.diagnosis) json["diagnosis"] = f.diagnosis->name;
  json["text"] = plain_table(describe_finding(run, f), "  ");
  if (!f.example.verdict.report.empty()) json["stack"] = f.example.verdict.report;
  if (!f.unshrunk.empty()) json["unshrunk"] = f.unshrunk;
  if (!f.source.empty()) json["source"] = f.source;
  if (f.first_seen) add_sighting(f, json);
  if (const auto& rate = f.example.flaky)
    json["rate"] = {{"failures", rate->failures}, {"runs", rate->runs}};
  for (size_t i = 0; i < f.across.size(); ++i) json["devices"][run.devices[i]] = f.across[i];
  return json;
}

Json cause_json(const Cause& cause) {
  Json json{{"id", cause.id},
            {"title", cause.title},
            {"kind", name(cause.worst().kind)},
            {"standing", cause.worst().standing()},
            {"diagnosis", cause.diagnosis ? Json(cause.diagnosis->name) : Json()},
            {"operators", cause.operators()}};
  for (const Finding* finding : cause.findings) json["findings"].push_back(finding->id);
  return json;
}

Json counts_json(const OpCounts& n) {
  return {{"judged", n.judged},
          {"gradients", n.gradients},
          {"failed", n.failed},
          {"vacuous", n.vacuous},
          {"fallback", n.fallback},
          {"invalid", n.invalid},
          {"unsupported", n.unsupported},
          {"skipped", n.skipped},
          {"elements", n.elements},
          {"vacuous_elements", n.vacuous_elements},
          {"not_sampled_elements", n.not_sampled_elements},
          {"unsupported_by_reason", n.unsupported_by_reason}};
}

// Without a text it removes the file, so that an earlier run's is not taken for this run's.
void write_or_remove(const Path& path, const std::optional<std::string>& text) {
  std::error_code ignored;
  if (text) return write_text(path, *text);
  std::filesystem::remove(path, ignored);
}

}  // namespace

std::string summary_json(const Run& run) {
  const OpCounts total = run.statistics.total();
  Json json{{"version", kSummaryVersion},
            {"command", run.command},
            {"device", run.setup.device.name},
            {"description", run.description},
            {"profile", run.setup.profile.name()},
            {"seed", run.seed},
            {"cases", total.judged},
            {"vacuous", total.vacuous},
            {"fallback", total.fallback},
            {"unsupported", total.unsupported},
            {"skipped", total.skipped},
            {"seconds", std::round(run.seconds * 1e4) / 1e4},
            {"interrupted", run.interrupted},
            {"out_of_time", run.out_of_time},
            {"too_few", Json::object()},
            {"causes", Json::array()},
            {"operators", Json::object()},
            {"findings", Json::array()},
            {"fixed", Json::array()},
            {"unreadable", run.unreadable}};
  json["remarks"] = remarks(run);
  for (const auto& [op, checked] : run.too_few()) json["too_few"][op] = checked;
  if (!run.setup.device.impl.empty()) json["impl"] = run.setup.device.impl;
  if (run.setup.against) json["against"] = run.setup.against->name;
  if (!run.devices.empty()) json["devices"] = run.devices;
  for (const Operator* op : run.statistics.operators()) {
    const OpCounts& n = run.statistics.by_op.at(op->name);
    Json& counts = json["operators"][op->name] = counts_json(n);
    if (!op->own) continue;
    counts["empirical"] = !n.empirical_by_reason.empty();
    counts["empirical_by_reason"] = n.empirical_by_reason;
  }
  for (const Finding& finding : run.findings)
    json["findings"].push_back(finding_json(run, finding));
  for (const Cause& cause : run.causes()) json["causes"].push_back(cause_json(cause));
  for (const KnownIssue& issue : run.fixed) {
    json["fixed"].push_back({{"id", issue.id}, {"op", issue.trigger.op}, {"reason", issue.reason}});
  }
  if (run.audited) add_audited(*run.audited, json);
  return json.dump(1, ' ', false, Json::error_handler_t::replace) + "\n";
}

void save_results(Run& run, const Deadline& deadline) {
  write_repros(run.findings, deadline);
  for (const Finding& finding : run.findings) {
    const Path folder = run.out / finding.folder();
    write_text(folder / "case.json", to_json(finding.example.c));
    write_text(folder / "report.md", markdown_bug_report(run, finding));
    const std::optional<Repro>& repro = finding.repro;
    for (const char* file : {"repro.py", "repro.c"})
      write_or_remove(folder / file,
                      repro && repro->file == file ? std::optional(repro->text) : std::nullopt);
    if (repro && repro->language == "python")
      write_text(folder / "pyvenv.cfg",
                 "# Keeps `pytest --doctest-modules` from running repro.py.\n");
  }
  write_or_remove(run.out / "test_findings.py", pytest_file(run));
  // By default `replay` writes within the folder of `check`, so either may find the other's file.
  update_pytest_file(run.out / "replay" / "test_findings.py");
  if (run.out.filename() == "replay")
    update_pytest_file(run.out.parent_path() / "test_findings.py");
  write_text(run.out / "histograms.json", run.statistics.histograms.to_json());
  write_text(run.out / "junit.xml", junit_xml(run));
  write_text(run.out / "summary.md", markdown_summary(run));
  write_text(run.out / "report.html", html_report(run));
  write_text(run.out / "summary.json", summary_json(run));
}

}  // namespace opsieve
