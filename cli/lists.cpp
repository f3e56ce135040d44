// ops and devices.
#include <fmt/core.h>

#include "cli/commands.h"
#include "core/json.h"
#include "devices/sim/faults.h"
#include "triage/reports/reports.h"

namespace opsieve {
namespace {

// A table as a list of objects, keyed by its heading.
Json to_json(const Table& table) {
  Json list = Json::array();
  for (size_t row = 1; row < table.size(); ++row) {
    Json& object = list.emplace_back();
    for (size_t i = 0; i < table[0].size(); ++i) object[table[0][i]] = table[row][i];
  }
  return list;
}

Row probe(const std::string& name, const std::string& python) {
  try {
    return {name, "ready", Device({name, python}).description()};
  } catch (const DeviceError& error) {
    const std::string_view message = error.what();
    const std::string_view cause = message.substr(message.find(": ") + 2);
    return {name, "unavailable", std::string(cause.substr(0, cause.find("; `opsieve devices`")))};
  }
}

}  // namespace

int list_operators(const Options& options) {
  Json json = Json::array();
  std::string text;
  for (const Operator& op : all_operators()) {
    Names args;
    Names dtypes;
    Names forms{"function"};
    for (const Param& param : op.params) args.push_back(param.name);
    for (const DType dtype : op.dtypes) dtypes.push_back(name(dtype));
    if (op.has_in_place) forms.emplace_back("inplace");
    if (op.has_out) forms.emplace_back("out");
    const std::string& family = kFamilyNames[static_cast<size_t>(op.family)];
    json.push_back({{"name", op.name},
                    {"family", family},
                    {"args", args},
                    {"calls", forms},
                    {"dtypes", dtypes}});
    text += fmt::format(
        "{} ({}): {}\n{}\n", op.name, family, op.summary,
        plain_table({{"args", args.empty() ? "none" : join(args, ", ")},
                     {"calls", join(forms, ", ")},
                     {"dtypes", dtypes.size() == all_dtypes().size() ? "all" : join(dtypes, ", ")}},
                    "  "));
  }
  text.pop_back();
  fmt::print("{}", options.json ? Json{{"version", 1}, {"operators", json}}.dump(1) + "\n" : text);
  return kNothingNew;
}

int list_devices(const Options& options) {
  const std::string python = options.setups()[0].device.python;
  Table devices{{"device", "status", "details"}};
  for (const char* name : {"sim", "torch:cpu", "torch:cuda", "torch:npu"})
    devices.push_back(probe(name, python));
  Table faults{{"fault", "operator", "description"}};
  for (const sim::FaultInfo& info : sim::planted_faults()) {
    faults.push_back({std::string(info.name), std::string(info.op), std::string(info.description)});
  }
  if (options.json) {
    fmt::print(
        "{}\n",
        Json{{"version", 1}, {"devices", to_json(devices)}, {"planted_faults", to_json(faults)}}
            .dump(1));
  } else {
    fmt::print("{}\nPlanted faults, for --device sim:FAULT[,FAULT]:\n\n{}", plain_table(devices),
               plain_table(faults));
  }
  return kNothingNew;
}

}  // namespace opsieve
