#include "core/text.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <boost/algorithm/string/replace.hpp>
#include <boost/algorithm/string/split.hpp>
#include <boost/algorithm/string/trim.hpp>
#include <boost/locale/utf.hpp>
#include <cctype>
#include <numeric>
#include <optional>
#include <utility>

#include "core/error.h"

namespace opsieve {
namespace {

// Edits needed, where swapping two neighbours is one.
size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<size_t> older(b.size() + 1);
  std::vector<size_t> last(b.size() + 1);
  std::iota(last.begin(), last.end(), 0);
  for (size_t i = 1; i <= a.size(); ++i) {
    std::vector<size_t> row(b.size() + 1, i);
    for (size_t j = 1; j <= b.size(); ++j) {
      row[j] = std::min({last[j] + 1, row[j - 1] + 1, last[j - 1] + (a[i - 1] != b[j - 1])});
      if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1]) {
        row[j] = std::min(row[j], older[j - 2] + 1);
      }
    }
    older = std::exchange(last, std::move(row));
  }
  return last.back();
}

// Reads the character at `at` and steps past it. Steps one byte if that is not valid UTF-8.
std::optional<char32_t> next_character(const char*& at, const char* end) {
  namespace utf = boost::locale::utf;
  const char* const start = at;
  const utf::code_point code = utf::utf_traits<char>::decode(at, end);
  if (utf::is_valid_codepoint(code)) return code;
  at = start + 1;
  return std::nullopt;
}

}  // namespace

std::string lower(std::string_view text) {
  std::string result(text);
  for (char& c : result) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  return result;
}

std::string join(const Names& parts, std::string_view separator) {
  return fmt::format("{}", fmt::join(parts, separator));
}

std::string join_or(const Names& parts) {
  if (parts.size() < 2) return join(parts, "");
  return join({parts.begin(), parts.end() - 1}, ", ") + " or " + parts.back();
}

std::string first_few(const Names& parts, size_t shown) {
  if (parts.size() <= shown + 1) return join(parts, ", ");
  return fmt::format("{} and {} more", join({parts.data(), parts.data() + shown}, ", "),
                     parts.size() - shown);
}

Names split(std::string_view text, char separator) {
  Names parts;
  boost::split(parts, text, [=](char c) { return c == separator; });
  for (std::string& part : parts) boost::trim_if(part, [](char c) { return c == ' '; });
  std::erase(parts, "");
  return parts;
}

std::string unknown(std::string_view what, std::string_view name, const Names& choices) {
  const std::string shown = printable(name, 60);
  const std::string start = fmt::format("unknown {} '{}'", what, shown);
  if (choices.empty()) return start + "; there are none here";
  const auto distance = [typed = lower(shown)](const std::string& choice) {
    return edit_distance(typed, choice);
  };
  const std::string& nearest = *std::ranges::min_element(choices, {}, distance);
  if (distance(nearest) <= std::max<size_t>(1, std::max(nearest.size(), shown.size()) / 3)) {
    return fmt::format("{}; did you mean '{}'?", start, nearest);
  }
  return fmt::format("{}; choose from {}", start, join(choices, ", "));
}

size_t choose(std::string_view what, std::string_view name, const Names& choices) {
  const auto found = std::ranges::find(choices, lower(name));
  if (found == choices.end()) throw InputError(unknown(what, name, choices));
  return found - choices.begin();
}

std::string printable(std::string_view text, size_t limit) {
  std::string result;
  const char* at = text.data();
  const char* const end = at + text.size();
  while (at != end && result.size() < limit) {
    const char* const start = at;
    const std::optional<char32_t> code = next_character(at, end);
    if (!code || code == 0xFFFE || code == 0xFFFF) {  // XML forbids those two
      result += '?';
    } else if (code < 0x20 || (code >= 0x7F && code < 0xA0)) {
      result += ' ';
    } else {
      result.append(start, at);
    }
  }
  return at == end ? result : result + "...";
}

std::string shell_quote(std::string_view word) {
  const auto plain = [](unsigned char c) {
    return std::isalnum(c) != 0 || std::string_view("_-./:,=+@").find(c) != std::string_view::npos;
  };
  if (!word.empty() && std::ranges::all_of(word, plain)) return std::string(word);
  return "'" + boost::replace_all_copy(std::string(word), "'", R"('\'')") + "'";
}

std::string with_commas(int64_t count) { return fmt::to_string(fmt::group_digits(count)); }

std::string counted(int64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", with_commas(count), noun, count == 1 ? "" : "s");
}

uint64_t stable_hash(std::string_view text) {
  uint64_t hash = 0xCBF29CE484222325;
  for (const unsigned char c : text) hash = (hash ^ c) * 0x100000001B3;
  return hash;
}

}  // namespace opsieve
