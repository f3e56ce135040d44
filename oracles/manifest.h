// What a worker says of its kernels, as JSON. python/opsieve/declaration.py and devices/plugin.cpp
// write it.
#pragma once

#include <string_view>

#include "oracles/kernel.h"

namespace opsieve {

// Adds the operators of the author's own to all_operators(). Throws InputError.
Kernels read_manifest(std::string_view text);

}  // namespace opsieve
