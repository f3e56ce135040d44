#pragma once

#include "ops/answers.h"

namespace opsieve {

// The formula of an operator whose bounds come from a trace: it answers with Context::expected.
void answer_as_expected(const Context& context, Answers& answers);

}  // namespace opsieve
