// The part of the page that says what was checked.
#include <algorithm>

#include "reports/markup.h"

namespace opsieve {
namespace {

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

// Those of which some operator has cases, by `counts(op, dtype)`.
DTypes dtype_columns(std::span<const Operator* const> ops, auto counts) {
  DTypes dtypes = all_dtypes();
  std::erase_if(dtypes, [&](DType dtype) {
    return std::ranges::none_of(ops, [&](const Operator* op) {
      const StatusCounts n = counts(*op, dtype);
      return n.judged() + n.unsupported > 0;
    });
  });
  return dtypes;
}

// By their short names, so that all fit in a laptop's window.
std::string dtype_headings(const DTypes& dtypes) {
  std::string cells;
  for (const DType dtype : dtypes) {
    Names others = split(info(dtype).other_names, ' ');
    std::erase_if(others, [](auto& x) { return x.find_first_of("123458") == std::string::npos; });
    const std::string brief =
        others.empty() ? name(dtype) : std::ranges::min(others, {}, &std::string::size);
    cells += element("th", brief, "title=" + name(dtype));
  }
  return cells;
}

// Whether a new finding may account for failures of this operator and dtype.
bool has_new_finding_in(const Run& run, const Operator& op, DType dtype, bool backward) {
  return std::ranges::any_of(run.findings, [&](const Finding& f) {
    const auto& conditions = f.trigger.conditions;
    const auto on_dtype = std::ranges::find(conditions, "dtype", &Condition::facet);
    return f.is_new() && f.example.c.op == op.name && (backward || !f.example.c.is_gradient()) &&
           (on_dtype == conditions.end() || !f.trigger.learned ||
            on_dtype->holds_for_dtype_group(TraitSet().set(static_cast<size_t>(dtype))));
  });
}

bool has_old_finding_in(const Run& run, const Operator& op) {
  return std::ranges::any_of(
      run.findings, [&](const Finding& f) { return !f.is_new() && f.example.c.op == op.name; });
}

std::string state_cell(const Run& run, const Operator& op, DType dtype, bool backward) {
  const Histograms& histograms = run.statistics.histograms;
  const StatusCounts n = backward ? histograms.backward(op, dtype) : histograms.forward(op, dtype);
  if (n.judged() + n.unsupported == 0) return "<td></td>";
  using Look = std::pair<const char*, const char*>;
  const bool is_excused =
      has_old_finding_in(run, op) && !has_new_finding_in(run, op, dtype, backward);
  const auto counts = run.statistics.by_op.find(op.name);
  const bool fell_back = counts != run.statistics.by_op.end() && counts->second.fallback > 0;
  const auto [look, mark] = n.failed > 0    ? is_excused ? Look{"known", "!"} : Look{"failed", "✗"}
                               : n.passed > 0 ? fell_back ? Look{"none", "cpu"} : Look{"passed", "✓"}
                               : n.vacuous > 0 ? Look{"none", "?"}
                                            : Look{"none", "–"};
  return element(
      "td", mark,
      fmt::format(R"(class={} title="{} {}: {} passed, {} failed, {} vacuous, {} unsupported")",
                  look, name(dtype), backward ? "backward" : "forward", n.passed, n.failed,
                  n.vacuous, n.unsupported));
}

std::string bars(Histograms::Measure measure, const std::vector<int64_t>& counts) {
  const int64_t most = std::ranges::max(counts);
  if (most == 0) return "<td></td>";
  const Names& bins = Histograms::bins(measure);
  std::string svg =
      R"(<td><svg class=bars viewBox="0 0 64 30"><rect class=axis y=29 width=64 height=1 />)";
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

}  // namespace

std::string state_grid(const Run& run) {
  const Histograms& histograms = run.statistics.histograms;
  const std::vector<const Operator*> ops = reached_operators(run);
  const std::array columns{
      dtype_columns(ops, [&](auto& op, DType dtype) { return histograms.forward(op, dtype); }),
      dtype_columns(ops, [&](auto& op, DType dtype) { return histograms.backward(op, dtype); })};
  std::string rows = "<thead><tr><th rowspan=2>operator</th>";
  for (const bool backward : {false, true}) {
    if (columns[backward].empty()) continue;
    rows += element("th", backward ? "backward" : "forward",
                    fmt::format("colspan={}", columns[backward].size()));
  }
  rows += "</tr><tr>" + dtype_headings(columns[0]) + dtype_headings(columns[1]) + "</tr></thead>\n";
  for (const Operator* op : ops) {
    rows += "<tr>" + element("th", op->name);
    for (const bool backward : {false, true}) {
      for (const DType dtype : columns[backward]) rows += state_cell(run, *op, dtype, backward);
    }
    rows += "</tr>\n";
  }
  return element("p",
                 "✓ every case passed; ✗ some failed; ! they failed only as is known or shared; – "
                 "unsupported; ? only vacuous; cpu: the framework fell back. An empty cell had no "
                 "case. Point at a cell for its counts.",
                 "class=dim") +
         table_of(rows, "matrix");
}

std::string error_histograms(const Run& run, Histograms::Measure measure) {
  const Histograms& histograms = run.statistics.histograms;
  const std::vector<const Operator*> ops = reached_operators(run);
  const DTypes columns =
      dtype_columns(ops, [&](auto& op, DType dtype) { return histograms.reached(op, dtype); });
  std::string rows = "<thead><tr><th></th>" + dtype_headings(columns) + "</tr></thead>\n";
  for (const Operator* op : ops) {
    rows += "<tr>" + element("th", op->name);
    for (const DType dtype : columns) rows += bars(measure, histograms.errors(measure, *op, dtype));
    rows += "</tr>\n";
  }
  return element("p",
                 "Cases by their worst element, on a log scale. Bins end at " +
                     join(Histograms::bins(measure), ", ") + ".",
                 "class=dim") +
         table_of(rows, measure == Histograms::Measure::Ulps ? "ulps" : "shares");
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

}  // namespace opsieve
