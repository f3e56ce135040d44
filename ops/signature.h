// Between a case and its operator's signature: what can be written, and how it is spelled.
#pragma once

#include <string>

#include "core/io/case_file.h"
#include "core/io/files.h"
#include "ops/operator.h"

namespace opsieve {

// Why the case cannot be written as a call at all, or nothing. A call that can be written but must
// raise is well formed.
std::string signature_error(const Case& c);

// The last operands, which go by name.
Names keywords_of(const Operator& op);

// Puts the arguments in the order of the signature.
void order_args(Case& c);

// What is expected of an argument if it is of the wrong type, else null.
const char* type_error(const Param& param, const Arg& arg);

// Gives names their usual spelling, and puts operands in their slots. Throws InputError.
Case with_usual_names(Case c);
// The same, and it checks the signature and the size.
Case admit(Case c, int64_t memory_limit = kDefaultMemoryLimit);
// Reads and admits a case file. Errors name the file.
Case load_case(const Path& path, int64_t memory_limit = kDefaultMemoryLimit);

// Whether an `out` has another shape than the result.
bool resizes_out(const Case& c);

// Lays a well-formed case out for a device.
Staged stage(const Case& c);

// The call as Python, with inputs named a, b and so on: torch.div(a, b, rounding_mode="floor").
std::string call_text(const Case& c);
// What stands between its parentheses. The last inputs go by the `keywords`.
Names argument_texts(const Case& c, const Args& args, const Names& keywords);
std::string out_name(const Case& c, size_t index);
std::string incoming_name(const Case& c, size_t index);

}  // namespace opsieve
