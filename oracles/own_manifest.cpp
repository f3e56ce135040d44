#include "oracles/own_manifest.h"

#include <fmt/core.h>

#include "ops/own/own_operator.h"
#include "ops/signature.h"

namespace opsieve {
namespace {

Names postfix_of(const Json& entry, const std::string& formula) {
  const Json formulas = entry.value("formulas", Json::object());
  return formulas.contains(formula) ? as_list(formulas[formula], as_string) : Names{formula};
}

DTypes own_dtypes(const Json& value) {
  return as_list(value.is_array() ? value : Json::array({value}),
                 [](const Json& name) { return parse_dtype(as_string(name)); });
}

class OwnReader {
 public:
  explicit OwnReader(const Json& entry) : entry_(entry) {}

  Slot read_input(const Json& input) {
    Slot slot{.name = as_string(input["name"]), .axes = ""};
    const Names dims = as_list(input["dims"], as_string);
    for (const std::string& dim : dims)
      slot.axes += dim == "..." ? '*' : letter(dim, std::count(dims.data(), &dim, dim));
    optional(input, "dtype", slot.dtypes, own_dtypes);
    slot.updated = slot.constant = input.value("updated", false);
    OwnInput& declared = own.inputs.emplace_back();
    InputValues& values = declared.values;
    values.low = input["low"];
    values.high = input["high"];
    values.distinct = input.value("distinct", false);
    optional(input, "ignore", values.ignored, as_integer);
    for (const Json& value : input.value("special", Json::array()))
      values.special.push_back(as_number(value).real());
    using enum InputValues::Are;
    for (const auto& [key, are] :
         {std::pair("indexes", Indices), {"offsets", Offsets}, {"lengths", Lengths}}) {
      if (input.value(key, Json()).is_null()) continue;
      values.are = are;
      declared.limit = dimension(input[key]);
    }
    return slot;
  }

  void read_lengths() {
    for (Variable& variable : own.dimensions.variables) {
      const Json lengths =
          entry_.value("dims", Json::object()).value(variable.name, Json::object());
      optional(lengths, "listed", variable.listed, [](const Json& list) { return Shape(list); });
      optional(lengths, "low", variable.low, as_integer);
      optional(lengths, "high", variable.high, as_integer);
      optional(lengths, "step", variable.step, as_integer);
    }
    for (const Json& need : entry_.value("needs", Json::array()))
      own.dimensions.needs.push_back({dimension(need[0]), dimension(need[1])});
  }

  void read_result(const Json& result) {
    OwnResult& declared = own.results.emplace_back();
    for (const auto& [data, dtype] : result["dtypes"].items())
      declared.dtypes[parse_dtype(data)] = parse_dtype(as_string(dtype));
    for (const Json& dim : result["dims"])
      declared.dims.push_back(dim == "..." ? std::nullopt : std::optional(dimension(dim)));
  }

  OwnOperator own;

 private:
  Dimension dimension(const std::string& formula) {
    return own.dimensions.read(postfix_of(entry_, formula));
  }

  // A tensor has no letter twice, so the second side of a square gets one of its own.
  char letter(const std::string& dim, int64_t earlier_uses) {
    const auto [entry, is_new] =
        letters_.emplace(std::pair(dim, earlier_uses), static_cast<char>('a' + letters_.size()));
    if (letters_.size() > 26) throw InputError("there are more than 26 dimensions");
    if (is_new) own.dimensions.loops.push_back(dimension(dim));
    return entry->second;
  }

  const Json& entry_;
  std::map<std::pair<std::string, int64_t>, char> letters_;
};

// A name must be that of an input or of an operator, or it would allow nothing without a word.
Stores read_stores(const Operator& op, const Json& value) {
  if (value.is_boolean()) return {.all = value};
  const BuiltInNames built_in;
  Stores stores;
  for (const std::string& name : as_list(value, as_string)) {
    const bool is_input = std::ranges::count(op.slots, name, &Slot::name) > 0;
    stores.names.push_back(is_input ? name : find_operator(name).name);
  }
  return stores;
}

}  // namespace

Operator read_own_operator(const std::string& name, const Json& entry) {
  OwnReader reader(entry);
  Operator op{.name = name, .slots = {}};
  for (const Json& input : entry["inputs"]) op.slots.push_back(reader.read_input(input));
  reader.read_lengths();
  for (const Json& result : entry.value("result_types", Json::array())) reader.read_result(result);
  for (const Json& arg : entry.value("varying", Json::array())) {
    op.params.push_back(varying_param(arg["name"], as_list(arg["choices"], as_arg),
                                      as_number(arg["low"]), as_number(arg["high"])));
  }
  const int64_t results = entry["results"];
  if (results != 1) op.results.clear();
  for (int64_t i = 0; results > 1 && i < results; ++i)
    op.results.push_back(fmt::format("result{}", i));
  optional(entry, "stores_16bit", reader.own.stores,
           [&](const Json& value) { return read_stores(op, value); });
  reader.own.always_measured = entry.value("always_measured", false);
  return own_operator(std::move(op), std::move(reader.own));
}

}  // namespace opsieve
