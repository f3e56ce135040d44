// Calls as Python's pickle module reads them. It builds the worker's objects in C, several times as
// fast as Python code could.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "core/staging.h"

namespace opsieve {

// A list of Call, of python/opsieve/worker/wire.py. `starts` says where each one's memory lies.
std::string pickled(std::span<const Staged> batch, const std::vector<int64_t>& starts);

}  // namespace opsieve
