// One self-contained page.
#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "core/io/case_file.h"
#include "core/io/embedded.h"
#include "reports/markup.h"

namespace opsieve {

const EmbeddedFiles& embedded_page_parts();

namespace {

using Measure = Histograms::Measure;

std::string text_table(const Table& table, std::string_view id) {
  std::string rows;
  for (const Row& row : table) {
    rows += "<tr>";
    for (const std::string& cell : row)
      rows +=
          element(&row == table.data() ? "th" : "td", cell, cell == "fails" ? "class=failed" : "");
    rows += "</tr>\n";
  }
  return table_of(rows, id);
}

// A cell is red if any element that it covers is wrong.
std::string wrong_map(const WrongMap& map) {
  if (map.wrong.empty() || numel(map.shape) < 2) return "";
  const bool one_row = numel(map.shape) == map.shape.back();
  const int64_t width =
      one_row || map.shape.back() == 1 ? std::min<int64_t>(numel(map.shape), 64) : map.shape.back();
  const int64_t height = (numel(map.shape) + width - 1) / width;
  const int64_t columns = std::min<int64_t>(width, 128);
  const int64_t rows = std::min<int64_t>(height, 24);
  std::set<std::pair<int64_t, int64_t>> cells;
  for (const int64_t index : map.wrong)
    cells.emplace(index % width * columns / width, index / width * rows / height);
  std::string svg =
      fmt::format("<figure><svg class=map width={0} height={1} viewBox=\"0 0 {0} {1}\">",
                  7 * columns, 7 * rows);
  for (int64_t row = 0; row < rows; ++row) {
    const int64_t filled = rows == height && row + 1 == rows
                               ? (numel(map.shape) - row * width) * columns / width
                               : columns;
    svg += fmt::format("<rect class=all y={} width={} height=6 />", 7 * row,
                       7 * std::max<int64_t>(filled, 1));
  }
  for (const auto& [x, y] : cells)
    svg += fmt::format("<rect class=wrong x={} y={} width=7 height=6 />", 7 * x, 7 * y);
  const std::string caption =
      fmt::format("Before shrinking: {} in a result of shape {}, in rows of {}",
                  counted(std::ssize(map.wrong), "wrong element"), to_text(map.shape), width);
  return svg + "</svg>" + element("figcaption", caption) + "</figure>\n";
}

// The first of each new cause is open.
std::string finding_card(const Run& run, const Cause& cause, const Finding& f) {
  const Repro shown = f.repro.value_or(Repro{"case.json", "json", to_json(f.example.c)});
  const std::string words =
      lower(join({f.standing(), f.id, f.example.verdict.manner, f.trigger.text(),
                  name(dtype_of(f.example.c)), f.headline(), cause.title},
                 " "));
  std::string html =
      fmt::format("<article id=\"{}\" data-words=\"{}\"><details{}><summary>", escape_markup(f.id),
                  escape_markup(words), f.is_new() && &f == &cause.worst() ? " open" : "");
  html += element("b", f.id) + element("span", f.example.verdict.manner) +
          element("span", counted(f.cases, "case"), "class=dim") + "</summary>\n<dl>";
  for (const Row& row : describe_finding(run, f))
    html += element("dt", row[0]) + element("dd", row[1]);
  return html + "</dl>\n" + wrong_map(f.map) + element("button", "Copy " + shown.file) +
         "<details class=source>" + element("summary", shown.file) + element("pre", shown.text) +
         "</details></details></article>\n";
}

std::string standing_tag(const Cause& cause) {
  const std::string standing = cause.worst().standing();
  return element("span", standing, "class=\"tag " + standing + "\"");
}

std::string cause_list(std::span<const Cause> causes, std::string_view id) {
  std::string rows = "<tr><th><th>kind<th>cause<th>operators<th>findings</tr>\n";
  for (const Cause& cause : causes) {
    rows += "<tr><td>" + standing_tag(cause) + element("td", name(cause.worst().kind)) + "<td>" +
            element("a", cause.title, "href=#" + cause.id) + element("td", cause.operators_text()) +
            element("td", std::to_string(cause.findings.size())) + "</tr>\n";
  }
  return table_of(rows, id);
}

std::string folded(std::string_view heading, const std::string& html) {
  return "<details class=part>" + element("summary", heading) + html + "</details>\n";
}

std::string verdict_of(const Run& run) {
  const bool is_unfinished = !run.error.empty() || run.interrupted || !run.too_few().empty() ||
                             run.statistics.total().checked() == 0;
  const char* look = run.has_failed()                 ? "failed"
                     : is_unfinished || run.has_new() ? "unchecked"
                                                      : "passed";
  return element("p", run.outcome_text() + ".", fmt::format("id=verdict class={}", look));
}

}  // namespace

std::string html_report(const Run& run) {
  const std::string title = fmt::format("opsieve {} on {}", run.command, run.setup.device.name);
  std::string html =
      "<!doctype html>\n<html lang=en><meta charset=utf-8><meta name=viewport "
      "content=\"width=device-width\">\n";
  html += element("title", title) +
          fmt::format("\n<style>{}</style>\n", embedded_page_parts().at("report.css")) +
          element("h1", title) +
          element("p",
                  fmt::format("{}; profile {}; seed {}", run.description, run.setup.profile.name(),
                              run.seed),
                  "class=dim") +
          verdict_of(run);

  const std::vector<Cause> causes = run.causes();
  const auto old = std::ranges::find_if(causes, [](auto& x) { return !x.worst().is_new(); });
  if (old != causes.begin())
    html += element("h2", "Causes, worst first") + cause_list({causes.begin(), old}, "causes");
  if (old != causes.end()) {
    html += folded(counted(causes.end() - old, "cause") + " that were known or are shared",
                   cause_list({old, causes.end()}, "known"));
  }
  for (const std::string& remark : remarks(run)) html += element("p", remark, "class=dim");
  if (!causes.empty()) {
    html += "<p><a href=#state>The state of each operator</a></p>" + element("h2", "Findings") +
            "<input id=filter type=search aria-label=Filter placeholder=\"Filter by operator, "
            "kind, dtype, trigger or cause\">\n";
  }
  for (const Cause& cause : causes) {
    html += "<section id=" + cause.id + "><h3>" + standing_tag(cause) + " " +
            escape_markup(cause.title) + "</h3>\n";
    for (const Finding* finding : cause.findings) html += finding_card(run, cause, *finding);
    html += "</section>\n";
  }
  if (!device_table(run).empty())
    html += element("h2", "Findings by device") + text_table(device_table(run), "devices");
  html += element("h2", "The state of each operator", "id=state") + state_grid(run) +
          folded("Counts", text_table(operator_table(run), "counts")) +
          folded("Error in ULPs", error_histograms(run, Measure::Ulps)) +
          folded("Error as a share of its bound", error_histograms(run, Measure::ShareOfBound));
  if (!run.audited) html += folded("Not checked", never_checked(run));
  return html +
         fmt::format("<script>{}</script>\n</html>\n", embedded_page_parts().at("report.js"));
}

}  // namespace opsieve
