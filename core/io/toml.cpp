#include "core/io/toml.h"

#include <fmt/core.h>

// A wheel compiles the parser here. On some bad input it would assert, just before its own error.
#define TOML_ASSERT(condition) static_assert(true)
#include <toml++/toml.h>

#include <algorithm>
#include <sstream>

namespace opsieve {
namespace {

Json to_json(const toml::node& node, int depth) {
  if (depth > kMaxNesting) refuse_nesting();
  if (const toml::table* table = node.as_table()) {
    Json object = Json::object();
    Names keys;
    for (const auto& [typed, value] : *table) {
      const std::string key = lower(typed.str());
      check_new_key(key, keys);
      object[keys.emplace_back(key)] = to_json(value, depth + 1);
    }
    return object;
  }
  if (const toml::array* array = node.as_array()) {
    Json list = Json::array();
    for (const toml::node& item : *array) list.push_back(to_json(item, depth + 1));
    return list;
  }
  if (node.is_boolean()) return node.as_boolean()->get();
  if (node.is_integer()) return node.as_integer()->get();
  if (node.is_floating_point()) return node.as_floating_point()->get();
  if (node.is_string()) return node.as_string()->get();
  std::ostringstream date_or_time;
  node.visit([&](const auto& value) { date_or_time << value; });
  return date_or_time.str();
}

// The parser limits nested values but not dotted keys, and recurses once for each dot.
void refuse_deep_keys(std::string_view text) {
  int dots = 0;
  for (const char c : text) {
    dots = c == '\n' || c == ',' || c == '=' ? 0 : dots + (c == '.');
    if (dots > 1000) refuse_nesting();
  }
}

}  // namespace

Json parse_toml(std::string_view text) {
  refuse_deep_keys(text);
  try {
    return to_json(toml::parse(text), 0);
  } catch (const toml::parse_error& error) {
    throw InputError(fmt::format("line {}: not valid TOML: {}", error.source().begin.line,
                                 printable(error.description(), 200)));
  }
}

Names as_names(const Json& value) {
  return value.is_array() ? as_list(value, as_string) : Names{as_string(value)};
}

}  // namespace opsieve
