// One self-contained page.
#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "core/io/case_file.h"
#include "core/io/embedded.h"
#include "reports/reports.h"

namespace opsieve {

const EmbeddedFiles& embedded_page_parts();

namespace {

using Measure = Histograms::Measure;

std::string element(std::string_view tag, std::string_view text, std::string_view attributes = "") {
  return fmt::format("<{0}{1}{2}>{3}</{0}>", tag, attributes.empty() ? "" : " ", attributes,
                     escape_markup(text));
}

std::string table_of(const std::string& rows, std::string_view id) {
  return fmt::format("<div class=scroll><table id={}>\n{}</table></div>\n", id, rows);
}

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

bool was_reached(const Run& run, const Operator& op, DType dtype) {
  const StatusCounts n = run.statistics.histograms.reached(op, dtype);
  return n.judged() + n.unsupported > 0;
}

// Those that this run reached, or an earlier run whose histograms were merged into it.
std::vector<const Operator*> reached_operators(const Run& run) {
  std::vector<const Operator*> ops;
  for (const Operator* op : counted_operators()) {
    const auto reached = [&](DType dtype) { return was_reached(run, *op, dtype); };
    if (std::ranges::any_of(all_dtypes(), reached)) ops.push_back(op);
  }
  return ops;
}

// The 8-bit floats have long names and few operators, so each has a column only if it was reached.
DTypes dtype_columns(const Run& run) {
  DTypes dtypes = all_dtypes();
  std::erase_if(dtypes, [&](DType dtype) {
    return is_float8(dtype) && std::ranges::none_of(all_operators(), [&](const Operator& op) {
             return was_reached(run, op, dtype);
           });
  });
  return dtypes;
}

template <typename Cell>
std::string by_operator_and_dtype(const Run& run, std::string_view id, Cell cell) {
  std::string rows = "<tr><th></th>";
  const DTypes columns = dtype_columns(run);
  for (const DType dtype : columns) rows += element("th", name(dtype));
  for (const Operator* op : reached_operators(run)) {
    rows += "</tr>\n<tr>" + element("th", op->name);
    for (const DType dtype : columns) rows += cell(*op, dtype);
  }
  return table_of(rows + "</tr>\n", id);
}

std::string matrix_cell(const StatusCounts& n) {
  if (n.judged() + n.unsupported == 0) return "<td></td>";
  const char* look = n.failed > 0 ? "failed" : n.passed > 0 ? "passed" : "unchecked";
  const std::string text = n.failed > 0   ? with_commas(n.failed) + " of " + with_commas(n.judged())
                           : n.passed > 0 ? with_commas(n.passed)
                           : n.vacuous > 0 ? "vacuous"
                                           : "unsupported";
  return element("td", text,
                 fmt::format(R"(class={} title="{} passed, {} failed, {} vacuous, {} unsupported")",
                             look, n.passed, n.failed, n.vacuous, n.unsupported));
}

std::string bars(Measure measure, const std::vector<int64_t>& counts) {
  const int64_t most = std::ranges::max(counts);
  if (most == 0) return "<td></td>";
  const Names& bins = Histograms::bins(measure);
  std::string svg =
      R"(<td><svg class=bars width=64 height=30><rect class=axis y=29 width=64 height=1 />)";
  for (size_t i = 0; i < counts.size(); ++i) {
    if (counts[i] == 0) continue;
    const double height = 29 * std::log(counts[i] + 1.0) / std::log(most + 1.0);
    const bool last = i + 1 == counts.size();
    svg +=
        fmt::format("<rect {} x={} y={:.1f} width=7 height={:.1f}><title>{} {}: {}</title></rect>",
                    last ? "class=over" : "", 8 * i, 29 - height, height, last ? "above" : "up to",
                    bins[i - last], counted(counts[i], "case"));
  }
  return svg + "</svg></td>";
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

std::string finding_card(const Run& run, const Finding& f) {
  const Repro shown = f.repro.value_or(Repro{"case.json", "json", to_json(f.example.c)});
  const std::string& file = shown.file;
  const std::string words =
      lower(join({f.standing(), f.id, f.example.verdict.manner, f.trigger.text(),
                  name(dtype_of(f.example.c)), f.headline()},
                 " "));
  std::string html = fmt::format("<article id=\"{}\" data-words=\"{}\"><header>",
                                 escape_markup(f.id), escape_markup(words));
  html += element("span", f.standing(), "class=\"tag " + f.standing() + "\"") +
          element("h3", f.id) + element("span", f.example.verdict.manner) +
          element("span", counted(f.cases, "case"), "class=dim") +
          element("button", std::string("Copy ") + file) + "</header>\n<dl>";
  for (const Row& row : describe_finding(run, f))
    html += element("dt", row[0]) + element("dd", row[1]);
  return html + "</dl>\n" + wrong_map(f.map) + "<details>" + element("summary", file) +
         element("pre", shown.text) + "</details></article>\n";
}

std::string never_checked(const Run& run) {
  std::string items;
  for (const Operator* op : reached_operators(run)) {
    std::map<std::string, Names> by_cause;
    const std::vector<Trait>& traits = Traits::of(*op).all();
    for (size_t i = 0; i < traits.size(); ++i) {
      const StatusCounts n = run.statistics.histograms.reached(*op, i);
      const bool foreign = traits[i].sort == Trait::Sort::Dtype &&
                           std::ranges::count(op->dtypes, static_cast<DType>(i)) == 0;
      if (foreign || n.passed + n.failed > 0) continue;
      by_cause[n.vacuous > 0       ? "vacuous"
               : n.unsupported > 0 ? "unsupported"
                                   : "never reached"]
          .push_back(traits[i].facet + " " + traits[i].value);
    }
    const auto checked = [&](DType dtype) {
      return run.statistics.histograms.reached(*op, dtype).judged() > 0;
    };
    if (std::ranges::none_of(all_dtypes(), checked)) by_cause = {{"unsupported", {"every case"}}};
    for (const auto& [cause, classes] : by_cause) {
      items += "<li>" + element("b", op->name + ", " + cause + ": ") +
               escape_markup(join(classes, "; ")) + "</li>\n";
    }
  }
  return items.empty() ? element("p", "Every class of input was checked.")
                       : "<ul id=unchecked>" + items + "</ul>\n";
}

}  // namespace

std::string html_report(const Run& run) {
  const Histograms& histograms = run.statistics.histograms;
  const std::string title = fmt::format("opsieve {} on {}", run.command, run.setup.device.name);
  std::string html =
      "<!doctype html>\n<html lang=en><meta charset=utf-8><meta name=viewport "
      "content=\"width=device-width\">\n";
  html += element("title", title) +
          fmt::format("\n<style>{}</style>\n", embedded_page_parts().at("report.css")) +
          element("h1", title);
  html += element("p", run.outcome_text() + ".") +
          element("p",
                  fmt::format("{}; profile {}; seed {}", run.description, run.setup.profile.name(),
                              run.seed),
                  "class=dim");
  for (const std::string& remark : remarks(run)) html += element("p", remark, "class=dim");

  html += element("h2", "Cases by operator and dtype") +
          by_operator_and_dtype(run, "matrix", [&](const Operator& op, DType dtype) {
            return matrix_cell(histograms.reached(op, dtype));
          });
  html += element("p", "Green: cases that passed. Red: cases that failed, of those judged.",
                  "class=dim");
  if (!run.findings.empty()) {
    html += element("h2", "Findings") +
            "<input id=filter type=search aria-label=Filter placeholder=\"Filter by operator, "
            "kind, dtype or trigger\">\n";
    for (const Finding& finding : run.findings) html += finding_card(run, finding);
  }
  if (!device_table(run).empty())
    html += element("h2", "Findings by device") + text_table(device_table(run), "devices");
  for (const Measure measure : {Measure::Ulps, Measure::ShareOfBound}) {
    const bool ulps = measure == Measure::Ulps;
    html +=
        element("h2", ulps ? "Error in ULPs" : "Error as a share of its bound") +
        element("p",
                "Cases by their worst element, on a log scale. Bins end at " +
                    join(Histograms::bins(measure), ", ") + ".",
                "class=dim") +
        by_operator_and_dtype(run, ulps ? "ulps" : "shares", [&](const Operator& op, DType dtype) {
          return bars(measure, histograms.errors(measure, op, dtype));
        });
  }
  html += element("h2", "Counts") + text_table(operator_table(run), "counts");
  if (!run.audited) html += element("h2", "Not checked") + never_checked(run);
  return html +
         fmt::format("<script>{}</script>\n</html>\n", embedded_page_parts().at("report.js"));
}

}  // namespace opsieve
