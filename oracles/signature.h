// Between a case and its operator's signature: what can be written, and how it is spelled.
#pragma once

#include <string>

#include "core/case_file.h"
#include "core/files.h"
#include "oracles/operator.h"

namespace opsieve {

// Why the case cannot be written as a call at all, or nothing. A call that can be written but must
// raise is well formed.
std::string signature_error(const Case& c);

// Puts the arguments in the order of the signature.
void order_args(Case& c);

// Gives names their usual spelling, and checks the signature and the size. Throws InputError.
Case admit(Case c, int64_t memory_limit = kDefaultMemoryLimit);
// Reads and admits a case file. Errors name the file.
Case load_case(const Path& path, int64_t memory_limit = kDefaultMemoryLimit);

// Lays a well-formed case out for a device.
Staged stage(const Case& c);

// The call as Python, with inputs named a, b and so on: torch.div(a, b, rounding_mode="floor").
std::string call_text(const Case& c);
std::string input_name(size_t index);
std::string out_name(const Case& c, size_t index);

}  // namespace opsieve
