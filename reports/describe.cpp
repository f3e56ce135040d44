// The content that all reports share, as tables of plain text.
#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "ops/signature.h"
#include "oracles/judge.h"
#include "reports/audit_report.h"

namespace opsieve {
namespace {

std::string random_text(const Random& random) {
  std::string text = fmt::format("random from {} to {}", random.low, random.high);
  if (random.step != 0) text += fmt::format(" in steps of {}", random.step);
  if (random.density != 1)
    text += fmt::format(" at {:.3g}% of places, else 0", 100 * random.density);
  return text;
}

std::string contents_text(const Tensor& t) {
  constexpr int64_t kShown = 12;
  const auto text_of = [&](const Number& value) { return to_text(value, t.dtype); };
  const Contents& contents = t.contents;
  if (std::holds_alternative<Unset>(contents.base)) return "as its storage holds";
  Names parts;
  if (contents.is_list() || t.numel() <= 4) {
    for (int64_t i = 0; i < std::min(t.numel(), kShown); ++i) parts.push_back(text_of(t.at(i)));
    if (t.numel() > kShown) parts.emplace_back("...");
    return t.rank() == 0 ? parts[0] : "[" + join(parts, ", ") + "]";
  }
  const auto* random = std::get_if<Random>(&contents.base);
  parts.push_back(random != nullptr ? random_text(*random)
                                    : "all " + text_of(std::get<Number>(contents.base)));
  for (const auto& [index, value] : contents.set) {
    parts.push_back(
        std::ssize(parts) > kShown
            ? "..."
            : fmt::format("{} at {}", text_of(value), to_text(coordinates_of(index, t.shape))));
    if (parts.back() == "...") break;
  }
  return join(parts, ", ");
}

// Where elements share a place in storage, the last one written is what the device sees.
Tensor as_staged(const Case& c, size_t input) {
  Tensor tensor = *c.tensor(input);
  if (!tensor.contents.is_list() || !in_storage_order(c, *c.tensor(input))) return tensor;
  const Staged staged(c);
  Packed values(tensor.dtype, tensor.numel());
  for (int64_t i = 0; i < tensor.numel(); ++i) values.put(i, staged.input(input).at(i));
  tensor.contents = {std::move(values)};
  return tensor;
}

std::string tensor_text(const Tensor& t) {
  Names notes;
  if (t.strides != contiguous_strides(t.shape)) notes.push_back("strides " + to_text(t.strides));
  if (t.offset != 0) notes.push_back(fmt::format("offset {}", t.offset));
  if (t.format != kFormatUndefined) notes.push_back(fmt::format("format {}", t.format));
  if (t.host) notes.emplace_back("on the host");
  if (t.sparse) notes.emplace_back("sparse");
  if (!t.names.empty()) notes.push_back("names " + to_text(Arg(t.names)));
  if (!t.storage.empty()) notes.push_back("storage " + json_string(t.storage));
  return fmt::format("{}{} = {}", type_text(t.dtype, t.shape),
                     notes.empty() ? "" : " (" + join(notes, ", ") + ")", contents_text(t));
}

Table program_rows(const Case& c, const Kernels& kernels) {
  Table rows;
  for (const std::string& line : split(call_text(c, kernels), '\n'))
    rows.push_back(rows.empty() ? Row{"program", line} : Row{"", "    " + line});
  for (size_t call = 1; call <= c.earlier_calls; ++call) {
    Names inputs;
    for (size_t i = 0; i < c.arity(); ++i) inputs.push_back(input_name(call * c.arity() + i));
    rows.push_back({"after", "program(" + join(inputs, ", ") + ")"});
  }
  return rows;
}

// Whether the device supports none of its cases. Such operators are named in one remark and get no
// row, unless the run has no others.
bool is_unsupported(const Run& run, const Operator& op) {
  const OpCounts& n = run.statistics.by_op.at(op.name);
  return n.judged + n.skipped == 0 && run.statistics.total().judged > 0;
}

// The worst bin that any case of the operator reached.
std::string worst_bin(const Run& run, const Operator& op, Histograms::Measure measure) {
  const Names& bins = Histograms::bins(measure);
  std::optional<size_t> worst;
  for (const DType dtype : all_dtypes()) {
    const std::vector<int64_t> counts = run.statistics.histograms.errors(measure, op, dtype);
    for (size_t bin = 0; bin < counts.size(); ++bin)
      worst = counts[bin] > 0 ? std::max(worst.value_or(0), bin) : worst;
  }
  if (!worst) return "-";
  return *worst + 1 == bins.size() ? "> " + bins[*worst - 1] : "<= " + bins[*worst];
}

void add_known_remarks(const Run& run, Names& lines) {
  Names gone;
  for (const KnownIssue& issue : run.fixed) {
    if (issue.built_in) {
      gone.push_back(issue.label());
      continue;
    }
    lines.push_back(fmt::format(
        "fixed: the example of the known issue {} now passes; remove its entry, unless another "
        "machine still needs it",
        issue.label()));
  }
  if (!gone.empty())
    lines.push_back("built-in known issues that this device does not have: " + first_few(gone, 5));
  std::set<std::string> unlimited;
  for (const Finding& finding : run.findings) {
    if (finding.known && !finding.known->example && !finding.known->limit)
      unlimited.insert(finding.known->label());
  }
  for (const std::string& label : unlimited) {
    lines.push_back(fmt::format(
        "warning: the known issue {} has no example, so it excuses any failure with its trigger",
        label));
  }
  if (run.left_by_exploring > 0) {
    lines.push_back(fmt::format(
        "exploring met {} of other causes and did not accept them; `check` those operators",
        counted(run.left_by_exploring, "finding")));
  }
  if (run.examples_not_run > 0) {
    lines.push_back(fmt::format("there was no time to run {} of known issues",
                                counted(run.examples_not_run, "example")));
  }
}

}  // namespace

std::string true_value_text(const Verdict& verdict) {
  if (!verdict.tally.first || verdict.tally.first->accepted.empty()) return "";
  const Accepted& accepted = verdict.tally.first->accepted;
  const DType dtype = verdict.results[verdict.tally.first->output].dtype;
  const Number& rounded = accepted.truth;
  if (rounded.kind != Category::Float || !std::isfinite(accepted.exact) ||
      accepted.exact == rounded.re)
    return to_text(rounded, dtype);
  // Two digits more than the dtype has.
  const std::string text =
      fmt::format("{:.{}g}", accepted.exact, float_limits(dtype).digits * 3 / 10 + 3);
  return text.find_first_of(".e") == std::string::npos ? text + ".0" : text;
}

Table describe_case(const Case& c, const Kernels& kernels) {
  constexpr size_t kShown = 4;
  Table rows;
  if (c.before.size() > kShown)
    rows.push_back({"after", counted(std::ssize(c.before), "earlier call")});
  for (size_t i = 0; i < c.before.size() && c.before.size() <= kShown; ++i) {
    for (const Row& row : describe_case(c.before[i], kernels))
      rows.push_back({row[0] == "call" ? "after" : "  " + row[0], row[1]});
  }
  if (c.is_program()) {
    std::ranges::move(program_rows(c, kernels), std::back_inserter(rows));
  } else {
    rows.push_back({"call", call_text(c, kernels)});
  }
  Names differentiated;
  for (const size_t i : c.requires_grad) differentiated.push_back(input_name(i));
  if (c.is_gradient())
    rows.push_back({"backward", "for the gradient of " + join(differentiated, ", ")});
  for (size_t i = 0; i < c.inputs.size(); ++i) {
    const std::string& own = slot_of(c, i).name;
    const bool is_named = find_operator(c.op).own && own != std::to_string(i);
    if (c.tensor(i) != nullptr)
      rows.push_back({input_name(i), (is_named ? own + ": " : "") + tensor_text(as_staged(c, i))});
    if (c.number(i) != nullptr) rows.push_back({input_name(i), to_text(*c.number(i))});
  }
  for (size_t i = 0; i < c.out.size(); ++i) rows.push_back({out_name(c, i), tensor_text(c.out[i])});
  for (size_t i = 0; i < c.grad_outputs.size(); ++i) {
    if (const auto* incoming = std::get_if<Tensor>(&c.grad_outputs[i]))
      rows.push_back({incoming_name(c, i), tensor_text(*incoming)});
  }
  for (const auto& [option, value] : c.options)
    rows.push_back({"option", option + "=" + lower(to_text(value))});
  if (!c.note.empty()) rows.push_back({"note", c.note});
  for (Row& row : rows) row[1] = printable(row[1], 1000);
  return rows;
}

Table describe_finding(const Run& run, const Finding& finding) {
  const Verdict& verdict = finding.example.verdict;
  Table rows = describe_case(finding.example.c, finding.kernels);
  if (!finding.source.empty()) {
    rows.insert(rows.begin(), {"file", finding.source});
  } else if (!finding.first_seen || finding.trigger.learned) {
    rows.insert(rows.begin(), {"when", finding.trigger.text()});
  }
  std::string observed = verdict.observed;
  if (verdict.tally.wrong > 1)
    observed += fmt::format(" ({} of {} are wrong)", with_commas(verdict.tally.wrong),
                            counted(verdict.tally.elements, "element"));
  if (!verdict.configuration.empty()) rows.push_back({"autotune", verdict.configuration});
  rows.push_back({"got", observed});
  rows.push_back({"accepted", verdict.expected});
  for (const std::string& line : split(verdict.report, '\n'))
    rows.push_back({rows.back()[0] == "accepted" ? "report" : "", line});
  if (const std::string truth = true_value_text(verdict); !truth.empty())
    rows.push_back({"true", truth});
  if (finding.diagnosis)
    rows.push_back({"cause", finding.diagnosis->title + ": " + finding.diagnosis->detail});
  if (!verdict.stores.empty()) {
    rows.push_back({"hint",
                    "rounding to 16 bits would explain this; if the kernel does that on purpose, "
                    "declare stores_16bit=" +
                        verdict.stores});
  }
  if (const auto& rate = finding.example.flaky) {
    rows.push_back(
        {"rate", fmt::format("it failed again in {} of {} runs", rate->failures, rate->runs)});
  }
  if (finding.example.repeats == false) {
    rows.push_back({"alone", "it does not repeat: in a fresh process, " + finding.unshrunk});
  } else if (!finding.unshrunk.empty() && finding.source.empty()) {
    rows.push_back({"shrunk", "not fully, since " + finding.unshrunk});
  }
  if (finding.first_seen) {
    const Table first = describe_sighting(*finding.first_seen);
    rows.insert(rows.begin(), first.begin(), first.end());
    rows.push_back({"stored", stored_text(finding)});
  }
  if (finding.known && !finding.known->reason.empty())
    rows.push_back({"reason", finding.known->reason});
  if (finding.known && !finding.known->link.empty()) rows.push_back({"link", finding.known->link});
  rows.push_back({"replay", run.replay_command(finding)});
  for (Row& row : rows) row[1] = printable(row[1], 4000);
  return rows;
}

Table cause_table(std::span<const Cause> causes) {
  Table table{{"", "kind", "cause", "operators", "findings"}};
  for (const Cause& cause : causes) {
    table.push_back({cause.worst().standing(), name(cause.worst().kind),
                     printable(cause.title, 200), cause.operators_text(),
                     std::to_string(cause.findings.size())});
  }
  return causes.empty() ? Table{} : table;
}

Table operator_table(const Run& run) {
  if (run.audited) return overload_table(*run.audited);
  Table table{{"operator", "judged", "gradients", "failed", "vacuous", "unsupported", "skipped",
               "vacuous elements", "not sampled", "error/bound"}};
  for (const Operator* op : run.statistics.operators()) {
    const OpCounts& n = run.statistics.by_op.at(op->name);
    if (is_unsupported(run, *op)) continue;
    const auto percent = [](int64_t part, int64_t whole) {
      return fmt::format("{:.2f}%", 100.0 * static_cast<double>(part) /
                                        static_cast<double>(std::max<int64_t>(whole, 1)));
    };
    table.push_back({op->name, with_commas(n.judged), with_commas(n.gradients),
                     with_commas(n.failed), with_commas(n.vacuous), with_commas(n.unsupported),
                     with_commas(n.skipped), percent(n.vacuous_elements, n.elements),
                     percent(n.not_sampled_elements, n.elements + n.not_sampled_elements),
                     worst_bin(run, *op, Histograms::Measure::ShareOfBound)});
  }
  if (run.statistics.total().gradients > 0) return table;
  for (Row& row : table) row.erase(row.begin() + 2);
  return table;
}

Table device_table(const Run& run) {
  if (run.devices.empty() || run.findings.empty()) return {};
  Table table{{"finding"}};
  table[0].insert(table[0].end(), run.devices.begin(), run.devices.end());
  table[0].emplace_back("history");
  for (const Finding& finding : run.findings) {
    Row row{finding.id};
    row.insert(row.end(), finding.across.begin(), finding.across.end());
    Names changes;
    std::string last;
    for (size_t i = 0; i < finding.across.size(); ++i) {
      const std::string& now = finding.across[i];
      if (now != "fails" && now != "passes") continue;
      if (!last.empty() && now != last)
        changes.push_back((now == "fails" ? "broken in " : "fixed in ") + run.devices[i]);
      last = now;
    }
    row.push_back(join(changes, ", "));
    table.push_back(row);
  }
  return table;
}

Names remarks(const Run& run) {
  Names lines;
  Names unsupported;
  for (const Operator* op : run.statistics.operators()) {
    const OpCounts& n = run.statistics.by_op.at(op->name);
    if (is_unsupported(run, *op)) {
      unsupported.push_back(op->name);
    } else if (n.unsupported > n.judged / 3) {
      const auto commonest = std::ranges::max_element(
          n.unsupported_by_reason, {}, [](const auto& entry) { return entry.second; });
      lines.push_back(fmt::format("{}: {} unsupported, mostly because: {}", op->name,
                                  counted(n.unsupported, "case"), commonest->first));
    }
    for (const auto& [reason, count] : n.empirical_by_reason) {
      lines.push_back(fmt::format("{}: the tolerance of {} is empirical, since {}", op->name,
                                  counted(count, "case"), reason));
    }
    if (n.fallback > 0) {
      lines.push_back(
          fmt::format("{}: the framework fell back to the CPU, so {} say nothing about the device",
                      op->name, counted(n.fallback, "case")));
    }
  }
  if (!run.error.empty()) lines.push_back("an error ended the run: " + printable(run.error, 2000));
  if (!run.too_few().empty()) lines.push_back(run.too_few_text());
  if (run.files_not_run > 0)
    lines.push_back(
        fmt::format("the run ended with {} not run", counted(run.files_not_run, "file")));
  if (!unsupported.empty()) {
    lines.push_back(
        fmt::format("unsupported on this device, so not checked: {}", join(unsupported, ", ")));
  }
  const DeviceSpec& device = run.setup.device;
  for (const std::string& name :
       run.has_new() && !run.had_known && !device.kernel_file() ? built_in_known() : Names{}) {
    const Names parts = split(name, '-');
    if (parts[0] == device.framework() && run.description.find(" " + parts[1]) != std::string::npos)
      lines.push_back(fmt::format(
          "to see only what is not known of this version's CPU code, add --known {}", name));
  }
  add_known_remarks(run, lines);
  if (run.audited) std::ranges::move(audit_remarks(*run.audited), std::back_inserter(lines));
  for (const Finding& finding : run.findings) {
    if (!finding.repro_error.empty())
      lines.push_back(fmt::format("{} has no repro: {}; replay it to try again", finding.id,
                                  printable(finding.repro_error)));
  }
  for (const std::string& message : run.unreadable)
    lines.push_back("skipped " + printable(message, 1000));
  return lines;
}

}  // namespace opsieve
