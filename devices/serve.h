// The main loop of a worker that is written in C++, to be entered after send_ready().
#pragma once

#include <functional>

#include "devices/wire.h"

namespace opsieve {

// `answer` begins the reply to one call and adds its results. It returns whether the worker can go
// on.
void serve(const std::function<bool(Request&, ReplyWriter&)>& answer,
           const std::function<void()>& after_batch = {});

}  // namespace opsieve
