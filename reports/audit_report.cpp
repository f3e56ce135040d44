#include "reports/audit_report.h"

#include <fmt/core.h>

namespace opsieve {
namespace {

const Names kCauseNames{"device", "overflow", "undefined", "intermediate", "unknown"};

std::string nonfinite_text(const NonFinite& call) {
  const Names causes{"The device is wrong", "The true answer overflows, so the device is right",
                     "The true answer is undefined, so the device is right",
                     "The true answer is finite, but a correct kernel may overflow on the way",
                     "It was not judged"};
  return fmt::format("{} turned {} inputs into {}. {}{}.", call.origin.text(),
                     call.had_infinity ? "infinite" : "finite", call.made_nan ? "NaN" : "infinity",
                     causes[static_cast<size_t>(call.cause)],
                     call.why.empty() ? "" : " (" + call.why + ")");
}

Json origin_json(const Origin& origin) {
  Json json{{"aten", origin.aten},   {"file", origin.file},     {"line", origin.line},
            {"code", origin.code},   {"module", origin.module}, {"module_type", origin.module_type},
            {"phase", origin.phase}, {"step", origin.step},     {"rank", origin.rank.value_or(0)}};
  if (origin.worker) json["worker"] = *origin.worker;
  return json;
}

// "aten::a, aten::b and 5 more"
std::string commonest_overloads(const Audited& audited, const std::string& why) {
  constexpr size_t kNamed = 4;
  std::vector<std::pair<int64_t, std::string>> counts;
  for (const auto& [overload, own] : audited.by_overload) {
    if (own.not_judged.contains(why)) counts.emplace_back(-own.not_judged.at(why), overload);
  }
  std::ranges::sort(counts);
  Names names;
  for (size_t i = 0; i < std::min(counts.size(), kNamed); ++i) names.push_back(counts[i].second);
  return join(names, ", ") +
         (counts.size() > kNamed ? fmt::format(" and {} more", counts.size() - kNamed) : "");
}

}  // namespace

Table overload_table(const Audited& audited) {
  Table table{
      {"overload", "calls", "judged", "failed", "vacuous", "sampled", "skipped", "no oracle"}};
  for (const auto& [overload, n] : audited.by_overload) {
    Row& row = table.emplace_back(Row{printable(overload)});
    for (const int64_t count :
         {n.calls(), n.judged, n.failed, n.vacuous, n.sampled, n.skipped(), n.without_oracle()})
      row.push_back(with_commas(count));
  }
  return table;
}

Table describe_sighting(const Sighting& sighting) {
  const Origin& origin = sighting.origin;
  Table rows{{"first at", origin.moment()},
             {"line", origin.place() + (origin.code.empty() ? "" : ": " + origin.code)}};
  if (!origin.module_type.empty()) rows.push_back({"module", origin.module_text()});
  rows.push_back({"there", fmt::format("{}({})", origin.aten, origin.operands)});
  rows.push_back({"", fmt::format("{}; accepted: {}", sighting.got, sighting.accepted)});
  return rows;
}

std::string stored_text(const Finding& finding) {
  const Names texts{"only the shrunk case, whose values may be the script's",
                    "the whole call, which is small, with the script's values",
                    "the call's layout, and only the values that the wrong element depends on",
                    "the call's layout, with random values in place of the script's",
                    "the call's layout, without the script's values"};
  const std::string& whole = finding.first_seen->whole_call;
  const std::string& own = texts[static_cast<size_t>(finding.example.stored)];
  return whole.empty() ? own : "the whole call, with the script's data, in " + whole;
}

Names audit_remarks(const Audited& audited) {
  Names lines;
  for (const auto& [why, calls] : audited.total().not_judged) {
    const bool is_chosen = why.starts_with("outside --") || why == "the signature had passed";
    lines.push_back(fmt::format("{} not judged: {}{}", counted(calls, "call"), why,
                                is_chosen ? "" : " (" + commonest_overloads(audited, why) + ")"));
  }
  for (const NonFinite& call : audited.nonfinite) {
    lines.push_back((&call == audited.nonfinite.data() ? "first NaN or infinity: " : "later: ") +
                    nonfinite_text(call));
  }
  for (const Origin& origin : audited.ended_in)
    lines.push_back("a process ended during " + origin.text());
  if (!audited.script_status) {
    lines.emplace_back("the script had not ended when this was written");
  } else if (*audited.script_status != 0) {
    lines.push_back(fmt::format("the script ended with status {}", *audited.script_status));
  }
  for (std::string& line : lines) line = printable(line, 2000);
  return lines;
}

void add_sighting(const Finding& finding, Json& json) {
  const Sighting& sighting = *finding.first_seen;
  json.update(origin_json(sighting.origin));
  json["repeats"] = finding.example.repeats ? Json(*finding.example.repeats) : Json();
  json["stored"] = stored_text(finding);
  if (!sighting.whole_call.empty()) json["whole_call"] = sighting.whole_call;
}

void add_audited(const Audited& audited, Json& summary) {
  const OverloadCounts total = audited.total();
  summary["script_status"] = audited.script_status ? Json(*audited.script_status) : Json();
  summary["calls"] = total.calls();
  summary["skipped"] = total.skipped();
  summary["no_oracle"] = total.without_oracle();
  summary["not_judged"] = total.not_judged;
  Json& aten = summary["aten"] = Json::object();
  for (const auto& [overload, n] : audited.by_overload) {
    aten[overload] = {{"calls", n.calls()},
                      {"judged", n.judged},
                      {"failed", n.failed},
                      {"vacuous", n.vacuous},
                      {"sampled", n.sampled},
                      {"skipped", n.skipped()},
                      {"no_oracle", n.without_oracle()}};
  }
  summary["nonfinite"] = Json::array();
  for (const NonFinite& call : audited.nonfinite) {
    Json json = origin_json(call.origin);
    json["cause"] = kCauseNames[static_cast<size_t>(call.cause)];
    json["text"] = nonfinite_text(call);
    summary["nonfinite"].push_back(std::move(json));
  }
  summary["ended_in"] = Json::array();
  for (const Origin& origin : audited.ended_in) summary["ended_in"].push_back(origin_json(origin));
}

}  // namespace opsieve
