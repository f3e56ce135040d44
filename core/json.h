// JSON as people type it. A heavy header: include it from source files alone.
#pragma once

#include <nlohmann/json.hpp>
#include <string>
#include <string_view>

#include "core/args.h"
#include "core/files.h"
#include "core/number.h"
#include "core/shape.h"
#include "core/text.h"

namespace opsieve {

using Json = nlohmann::ordered_json;

inline constexpr int kMaxNesting = 32;
[[noreturn]] void refuse_nesting();

// Also takes comments, trailing commas, Python's True, False and None, and bare NaN and Infinity,
// which become strings. Keys are lower-cased. Throws InputError, also for a repeated key.
Json parse_json(std::string_view text);

// Each of these throws InputError when the value is of another type.
void expect(bool holds, std::string_view expected, const Json& value);
void expect_object(const Json& value, const Names& keys);
int64_t as_integer(const Json& value);
bool as_bool(const Json& value);
std::string as_string(const Json& value);
// A number, a boolean, "nan", "inf" and the like, or [re, im].
Number as_number(const Json& value);
// Null, a number, a string, or a list of integers or of strings.
Arg as_arg(const Json& value);

template <typename Read>
auto as_list(const Json& value, Read read) {
  expect(value.is_array(), "a list", value);
  std::vector<decltype(read(value))> list;
  list.reserve(value.size());
  try {
    for (const Json& item : value) list.push_back(read(item));
  } catch (const InputError& error) {
    throw InputError("item " + std::to_string(list.size()) + ": " + error.what());
  }
  return list;
}

// Reads the value of a key that must be there.
template <typename Read>
auto required(const Json& object, const char* key, Read read) {
  if (!object.contains(key)) throw InputError(std::string("the key '") + key + "' is missing");
  return reading(key, [&] { return read(object[key]); });
}

// Reads the value of a key into `into`, unless it is absent or null.
template <typename T, typename Read>
void optional(const Json& object, const char* key, T& into, Read read) {
  if (object.contains(key) && !object[key].is_null()) into = required(object, key, read);
}

}  // namespace opsieve
