// The case file, as docs/case-file.md specifies it.
#pragma once

#include <string>
#include <string_view>

#include "core/case.h"

namespace opsieve {

inline constexpr int kCaseVersion = 4;  // the latest; a file has the first that can hold it
inline constexpr int kMaxRank = 16;
inline constexpr int64_t kDefaultMemoryLimit = int64_t{2} << 30;

// Throws InputError, naming the key and the cause. It checks the format, not the operator's
// signature. No tensor may need more than `memory_limit` bytes.
Case parse_case(std::string_view text, int64_t memory_limit = kDefaultMemoryLimit);

// Reading it back gives the same call, bit for bit.
std::string to_json(const Case& c);

// Whether a case file lists this tensor's contents in storage order.
bool in_storage_order(const Case& c, const Tensor& tensor);

// Throws InputError when `what` takes more than `memory_limit` bytes.
void check_memory(std::string_view what, Wide bytes, int64_t memory_limit);

}  // namespace opsieve
