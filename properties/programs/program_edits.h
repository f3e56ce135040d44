// Edits of a program. They leave every value its name, so several can be made in a row, and tidy()
// then removes what is no longer needed.
#pragma once

#include <optional>

#include "core/case.h"

namespace opsieve {

// What read or returned `from` gets `to`.
void redirect(Case& c, Ref from, Ref to);
// A step that writes goes, and its destination stands for its result.
void drop_write(Case& c, int step);
// Each call gets one more input: `for_calls` has the one that is judged first.
Ref add_input(Case& c, const std::vector<Input>& for_calls);
// Every length `from` of the inputs of one call becomes `to`.
void resize_inputs(Case& c, size_t call, int64_t from, int64_t to);
// The same in the arguments that give shapes.
void resize_args(Case& c, int64_t from, int64_t to);

// Without the steps and inputs that nothing needs, and with arguments and incoming gradients that
// fit the shapes. Nothing if it has an error even so.
std::optional<Case> tidy(Case c);

}  // namespace opsieve
