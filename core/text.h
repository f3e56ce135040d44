// Small helpers for names and messages.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace opsieve {

using Names = std::vector<std::string>;

std::string lower(std::string_view text);
std::string join(const Names& parts, std::string_view separator);
// "a, b or c"
std::string join_or(const Names& parts);
// "a, b and 4 more": all of them, or so many and a count of at least two.
std::string first_few(const Names& parts, size_t shown);
// The non-empty parts, without the spaces around them.
Names split(std::string_view text, char separator);

// "unknown operator 'dvi'; did you mean 'div'?", or the choices when none is near.
std::string unknown(std::string_view what, std::string_view name, const Names& choices);

// The position of `name` among `choices`, in any letter case. Throws InputError otherwise.
size_t choose(std::string_view what, std::string_view name, const Names& choices);

// Outside text as one line of valid UTF-8 with no control characters, at most `limit` bytes.
std::string printable(std::string_view text, size_t limit = 400);

// A string literal of JSON, which is also one of Python.
std::string json_string(std::string_view text);

// One word for a POSIX shell.
std::string shell_quote(std::string_view word);

// "1,234,567"
std::string with_commas(int64_t count);
// "1 case", "2 cases"
std::string counted(int64_t count, std::string_view noun);

// FNV-1a: the same on every platform, so that ids and seeds can rest on it.
uint64_t stable_hash(std::string_view text);

}  // namespace opsieve
