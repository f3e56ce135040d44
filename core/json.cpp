#include "core/json.h"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>

namespace opsieve {
namespace {

std::string strict_word(std::string_view word) {
  if (word == "-0") return "-0.0";
  if (word.size() > 9 || std::isdigit(static_cast<unsigned char>(word.back())) != 0) {
    return std::string(word);
  }
  const std::string plain = lower(word);
  if (plain == "none") return "null";
  return parse_non_finite(word) ? '"' + plain + '"' : plain;
}

// The length of the string, comment, word or single character that starts `text`.
size_t token_length(std::string_view text) {
  const auto through = [&](std::string_view end, size_t from) {
    const size_t at = text.find(end, from);
    return at == std::string_view::npos ? text.size() : at + end.size();
  };
  if (text.starts_with("//") || text.starts_with('#')) return through("\n", 1);
  if (text.starts_with("/*")) return through("*/", 2);
  size_t length = 0;
  if (text.starts_with('"')) {
    for (length = 1; length < text.size() && text[length] != '"'; ++length) {
      if (text[length] == '\\') ++length;
    }
    return std::min(length + 1, text.size());
  }
  const auto in_word = [](unsigned char c) {
    return std::isalnum(c) != 0 || c == '+' || c == '-' || c == '.';
  };
  while (length < text.size() && in_word(text[length])) ++length;
  return std::max<size_t>(length, 1);
}

// Rewrites what the parser would refuse, keeping every line where it was.
std::string to_strict(std::string_view text) {
  std::string strict;
  size_t open_comma = std::string::npos;
  int depth = 0;
  while (!text.empty()) {
    const std::string_view token = text.substr(0, token_length(text));
    text.remove_prefix(token.size());
    const char first = token[0];
    if (first == '#' || (first == '/' && token.size() > 1)) {
      for (const char c : token) strict += c == '\n' ? c : ' ';
      continue;
    }
    if (first == '\0') throw InputError("this is not a text file");
    if ((first == '[' || first == '{') && ++depth > kMaxNesting) refuse_nesting();
    if (first == ']' || first == '}') {
      --depth;
      if (open_comma != std::string::npos) strict[open_comma] = ' ';
    }
    if (std::isspace(static_cast<unsigned char>(first)) == 0) {
      open_comma = first == ',' ? strict.size() : std::string::npos;
    }
    strict += first == '"' || token.size() == 1 ? std::string(token) : strict_word(token);
  }
  return strict;
}

}  // namespace

void refuse_nesting() {
  throw InputError(fmt::format("it is nested more than {} levels deep", kMaxNesting));
}

Json parse_json(std::string_view text) {
  const std::string strict = to_strict(text);
  if (strict.find_first_not_of(" \t\r\n") == std::string::npos) throw InputError("it is empty");
  constexpr size_t kMaxKeys = 256;
  std::vector<Names> keys_seen;
  const auto watch = [&](int /*depth*/, Json::parse_event_t event, Json& parsed) {
    if (event == Json::parse_event_t::object_start) keys_seen.emplace_back();
    if (event == Json::parse_event_t::object_end) keys_seen.pop_back();
    if (event != Json::parse_event_t::key) return true;
    const std::string key = lower(parsed.get<std::string>());
    if (std::ranges::count(keys_seen.back(), key) > 0) {
      throw InputError(fmt::format("the key '{}' is given twice", printable(key, 60)));
    }
    if (keys_seen.back().size() == kMaxKeys) throw InputError("an object has too many keys");
    keys_seen.back().push_back(key);
    return true;
  };
  const auto lower_keys = [](const auto& self, Json& value) -> void {
    if (!value.is_structured()) return;
    for (Json& item : value) self(self, item);
    if (!value.is_object()) return;
    Json lowered = Json::object();
    for (auto&& [key, item] : value.items()) lowered[lower(key)] = std::move(item);
    value = std::move(lowered);
  };
  try {
    Json value = Json::parse(strict, watch);
    lower_keys(lower_keys, value);
    return value;
  } catch (const Json::exception& error) {
    const auto* syntax = dynamic_cast<const Json::parse_error*>(&error);
    const std::string_view what = error.what();
    const bool cut = syntax != nullptr && syntax->byte > strict.size();
    throw InputError(fmt::format("{}: {}", cut ? "the file is truncated" : "not valid JSON",
                                 printable(what.substr(what.find("] ") + 2), 200)));
  }
}

std::string json_string(std::string_view text) {
  return Json(text).dump(-1, ' ', false, Json::error_handler_t::replace);
}

void expect(bool holds, std::string_view expected, const Json& value) {
  if (holds) return;
  throw InputError(fmt::format("expected {}, not {}", expected, printable(value.dump(), 40)));
}

void expect_object(const Json& value, const Names& keys) {
  expect(value.is_object(), "an object", value);
  for (const auto& item : value.items()) choose("key", item.key(), keys);
}

int64_t as_integer(const Json& value) {
  if (value.is_number_float()) {
    const auto real = value.get<double>();
    expect(real == std::trunc(real), "an integer", value);
    expect(std::abs(real) <= 0x1p53, "an integer that fits 64 bits, in plain digits", value);
    return static_cast<int64_t>(real);
  }
  expect(value.is_number_integer(), "an integer", value);
  expect(!value.is_number_unsigned() || value.get<uint64_t>() <= INT64_MAX,
         "an integer that fits 64 bits", value);
  return value.get<int64_t>();
}

bool as_bool(const Json& value) {
  expect(value.is_boolean(), "true or false", value);
  return value.get<bool>();
}

std::string as_string(const Json& value) {
  expect(value.is_string(), "a string", value);
  return value.get<std::string>();
}

Number as_number(const Json& value) {
  if (value.is_boolean()) return Number::of_bool(value.get<bool>());
  const bool past_int64 = value.is_number_unsigned() && value.get<uint64_t>() > INT64_MAX;
  if (value.is_number_float() || past_int64) return Number::of_float(value.get<double>());
  if (value.is_number()) return Number::of_int(value.get<int64_t>());
  if (value.is_array() && value.size() == 2 && !value[0].is_array() && !value[1].is_array()) {
    return Number::of_complex(as_number(value[0]).real(), as_number(value[1]).real());
  }
  const auto special = value.is_string() ? parse_non_finite(as_string(value)) : std::nullopt;
  expect(special.has_value(), R"(a number, a boolean, "nan", "inf" or [re, im])", value);
  return Number::of_float(special.value_or(0));
}

Arg as_arg(const Json& value) {
  if (value.is_null()) return None{};
  if (value.is_string()) return as_string(value);
  if (!value.is_array()) return as_number(value);
  if (!value.empty() && value[0].is_string()) return as_list(value, as_string);
  return as_list(value, as_integer);
}

}  // namespace opsieve
