// The life of a worker that is a C++ function, once it has announced itself.
#pragma once

#include <functional>

#include "devices/coverage.h"
#include "devices/wire.h"

namespace opsieve {

// `answer` begins the reply to one call and adds its results. It returns whether the worker can go
// on.
void serve(const Coverage& coverage, const std::function<bool(Request&, ReplyWriter&)>& answer,
           const std::function<void()>& after_batch = {});

}  // namespace opsieve
