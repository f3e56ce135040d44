// Generators of whole programs. docs/programs.md lists what they reach.
#pragma once

#include "properties/generate/scope.h"

namespace opsieve {

// Programs that are compiled together must be called alike.
enum class Calling : uint8_t { Once, WithGradients, AfterOtherSizes };

struct ProgramScope {
  Scope scope;
  std::vector<const Operator*> focus;  // each program calls one of these, if there are any
  Calling calling = Calling::Once;
};

// Each of these throws InputError if the scope allows no program.
Case draw_program(Draw& draw, const ProgramScope& within);
// The parent with near misses and new steps, or spliced with the other.
Case mutate_program(Draw& draw, const ProgramScope& within, const Case& parent, const Case& other);

}  // namespace opsieve
