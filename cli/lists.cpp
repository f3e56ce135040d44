// ops and devices.
#include <fmt/core.h>

#include <algorithm>

#include "cli/aten_overloads.h"
#include "cli/commands.h"
#include "cli/output.h"
#include "core/io/json.h"
#include "devices/sim/faults.h"
#include "ops/signature.h"
#include "reports/reports.h"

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
    Device device({name, python});
    device.start();
    return {name, "ready", device.description()};
  } catch (const DeviceError& error) {
    const std::string_view message = error.what();
    const std::string_view cause = message.substr(message.find(": ") + 2);
    return {name, "unavailable", std::string(cause.substr(0, cause.find("; `opsieve devices`")))};
  }
}

Names forms_of(const Operator& op) {
  Names forms;
  if (!op.function.empty()) forms.emplace_back("function");
  if (op.has_in_place) forms.emplace_back("inplace");
  if (op.has_out) forms.emplace_back("out");
  return forms;
}

std::string kind_of_dtype(DType dtype) {
  constexpr std::array kCategories{"bool", "integer", "float", "complex"};
  return is_float8(dtype) ? "float8" : kCategories[static_cast<size_t>(category(dtype))];
}

// A kind of dtype is named only if the operator takes every dtype of that kind.
std::string dtype_kinds(const Operator& op) {
  if (op.dtypes == all_dtypes()) return "all";
  if (op.dtypes == arithmetic_dtypes()) return "all but float8";
  Names parts;
  for (const DType dtype : op.dtypes) {
    const std::string kind = kind_of_dtype(dtype);
    const bool whole = std::ranges::count(op.dtypes, kind, kind_of_dtype) ==
                       std::ranges::count(all_dtypes(), kind, kind_of_dtype);
    const std::string part = whole ? kind : name(dtype);
    if (parts.empty() || parts.back() != part) parts.push_back(part);
  }
  return join(parts, ", ");
}

Names names_of(const auto& parts) {
  Names names;
  for (const auto& part : parts) names.push_back(part.name);
  return names;
}

const std::string& family_of(const Operator& op) {
  return kFamilyNames[static_cast<size_t>(op.family)];
}

using Listed = std::vector<const Operator*>;

Listed by_family(const Options& options) {
  std::optional<Tester> tester;
  if (!options.devices.empty() || !options.impl.empty()) tester.emplace(options.setups()[0]);
  Listed ops;
  for (const Operator* op : options.operators()) {
    if (!tester || tester->has(*op)) ops.push_back(op);
  }
  std::ranges::stable_sort(ops, {}, &Operator::family);
  return ops;
}

Names required_of(const Operator& op) {
  Names names;
  for (const Slot& slot : op.slots) {
    if (!slot.optional) names.push_back(slot.name);
  }
  for (const Param& param : op.params) {
    if (param.required) names.push_back(param.name);
  }
  return names;
}

std::string operators_json(const Listed& ops) {
  Json list = Json::array();
  for (const Operator* op : ops) {
    Names dtypes;
    for (const DType dtype : op->dtypes) dtypes.push_back(name(dtype));
    list.push_back({{"name", op->name},
                    {"family", family_of(*op)},
                    {"inputs", names_of(op->slots)},
                    {"keywords", keywords_of(*op)},
                    {"args", names_of(op->params)},
                    {"required", required_of(*op)},
                    {"gradient", op->gradient != nullptr},
                    {"calls", forms_of(*op)},
                    {"dtypes", dtypes}});
  }
  return Json{{"version", 1}, {"operators", list}}.dump(1) + "\n";
}

std::string operators_markdown(const Listed& ops) {
  std::string text =
      "| Operator | Family | Inputs | Arguments | Calls | Dtypes | Gradient "
      "|\n|---|---|---|---|---|---|---|\n";
  for (const Operator* op : ops) {
    text += fmt::format("| `{}` | {} | {} | {} | {} | {} | {} |\n", op->name, family_of(*op),
                        join(names_of(op->slots), ", "), join(names_of(op->params), ", "),
                        join(forms_of(*op), ", "), dtype_kinds(*op), op->gradient ? "yes" : "");
  }
  return text;
}

std::string operators_text(const Listed& ops) {
  Table table{{"operator", "family", "dtypes", "result"}};
  for (const Operator* op : ops)
    table.push_back({op->name, family_of(*op), dtype_kinds(*op), op->summary});
  return plain_table(table);
}

std::string overloads_json(const Listed& ops) {
  Json list = Json::array();
  for (const auto& [overload, judges] : aten_overloads(ops))
    list.push_back({{"name", overload}, {"operators", judges}});
  return Json{{"version", 1}, {"overloads", list}}.dump(1) + "\n";
}

std::string overloads_text(const Listed& ops) {
  std::string text;
  for (const auto& [overload, judges] : aten_overloads(ops)) text += overload + "\n";
  return text;
}

}  // namespace

int list_operators(const Options& options) {
  const Listed ops = by_family(options);
  print_out(options.aten       ? (options.json ? overloads_json : overloads_text)(ops)
            : options.json     ? operators_json(ops)
            : options.markdown ? operators_markdown(ops)
                               : operators_text(ops));
  return kNothingNew;
}

int list_devices(const Options& options) {
  const std::string python = options.setups()[0].device.python;
  Table devices{{"device", "status", "details"}};
  for (const char* name : {"sim", "torch:cpu", "torch:cuda", "torch:npu", "inductor:cpu", "jax:cpu",
                           "mlx:cpu", "ort:cpu"})
    devices.push_back(probe(name, python));
  Table faults{{"fault", "operator", "description"}};
  for (const sim::FaultInfo& info : sim::planted_faults()) {
    faults.push_back({std::string(info.name), std::string(info.op), std::string(info.description)});
  }
  if (options.json) {
    print_out(fmt::format(
        "{}\n",
        Json{{"version", 1}, {"devices", to_json(devices)}, {"planted_faults", to_json(faults)}}
            .dump(1)));
  } else {
    print_out(fmt::format("{}\nPlanted faults, for --device sim:FAULT[,FAULT]:\n\n{}",
                          plain_table(devices), plain_table(faults)));
  }
  return kNothingNew;
}

}  // namespace opsieve
