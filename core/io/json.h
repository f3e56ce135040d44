// JSON as people type it. A heavy header: include it from source files alone.
#pragma once

#include <functional>
#include <nlohmann/json.hpp>
#include <string>
#include <string_view>

#include "core/args.h"
#include "core/io/files.h"
#include "core/number.h"
#include "core/shape.h"
#include "core/text.h"

namespace opsieve {

using Json = nlohmann::ordered_json;

inline constexpr int kMaxNesting = 32;
[[noreturn]] void refuse_nesting();
// Looking up a key takes linear time, so an object may have only so many.
inline constexpr size_t kMaxKeys = 256;
// Throws InputError for a repeated key, and for too many.
void check_new_key(const std::string& key, const Names& earlier, size_t max_keys = kMaxKeys);

// A Json value takes many times the memory of its text. So a packed list keeps only its first
// kItemsInPack items as Json values, and the rest in CBOR blocks of that many items. Only
// length_of(), each_item() and as_list() can read it.
enum class Lists : uint8_t { Plain, Packed };
inline constexpr size_t kItemsInPack = 128;

// Also takes comments, trailing commas, Python's True, False and None, and bare NaN and Infinity,
// which become strings. Keys are lower-cased. Throws InputError, also for a repeated key.
Json parse_json(std::string_view text, Lists lists = Lists::Plain, size_t max_keys = kMaxKeys);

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

int64_t length_of(const Json& list);
// Puts the item's number in front of any InputError from `visit`.
void each_item(const Json& list, const std::function<void(const Json&)>& visit);

// A list of integers is a Shape, and any other is a vector.
template <typename Read>
auto as_list(const Json& value, Read read) {
  using Item = decltype(read(value));
  std::conditional_t<std::is_same_v<Item, int64_t>, Shape, std::vector<Item>> list;
  each_item(value, [&](const Json& item) { list.push_back(read(item)); });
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
