// One call, in the terms of include/opsieve/plugin.h.
#pragma once

#include <opsieve/plugin.h>

#include "devices/wire.h"

namespace opsieve {

DLDataType dlpack_type(DType dtype);
// One that is no tensor. It points into the argument.
OpsieveValue plugin_value(const Arg& arg);
// The storage of a tensor in a blocked format, from its row-major elements. Padding is zero.
std::vector<std::byte> pack_blocked(const Layout& tensor, const std::byte* elements);

// What calls and reports name a kernel by: "relu", and "relu#2" for the second of that operator.
std::string kernel_label(const OpsievePlugin& plugin, size_t index);

// Returns whether the worker can go on.
bool answer_by_plugin(const OpsievePlugin& plugin, Request& request, ReplyWriter& reply);

}  // namespace opsieve
