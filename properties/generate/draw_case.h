// Generators of whole cases.
#pragma once

#include "ops/operator.h"
#include "properties/generate/scope.h"

namespace opsieve {

// A valid call is drawn in three stages. The scope must hold one of the operator's dtypes.
// First, from the operator's geometry, the shapes and the arguments that go with them.
Case draw_shapes(Draw& draw, const Operator& op, const Scope& scope);
// Then dtypes, values and the other arguments, which makes a plain call: contiguous, on the device,
// and called as a function. It takes other shapes if the scope's kernel refuses these, and throws
// InputError if the scope allows no call.
Case draw_operands(Draw& draw, const Case& shapes, const Scope& scope);
// One try at that, on these shapes.
std::optional<Case> try_operands(Draw& draw, Case c, const Scope& scope);
// Last layouts, aliasing, the call form and the device's options.
Case draw_variations(Draw& draw, Case c, const Scope& scope);

// The first two stages, and all three.
Case draw_plain_case(Draw& draw, const Operator& op, const Scope& scope);
Case draw_case(Draw& draw, const Operator& op, const Scope& scope);

// The same call on other values, so that a device need not compile again.
Case redraw_values(Draw& draw, const Case& c, const Scope& scope);

// A value of an argument that fits the case. It may name the dimensions of the input.
Arg draw_arg(Draw& draw, const Param& param, Case& c);

// Adds the arguments without which PyTorch's overloads would refuse the call, and orders them all.
void add_needed_args(Case& c);

// The same call in another form and spelling: in place, with `out`, as a method, and so on.
Case draw_call_form(Draw& draw, Case c, const Scope& scope);

// The same call with each input laid out anew, with this chance in a hundred.
Case draw_layouts(Draw& draw, Case c, double chance);

// A call near this valid one that must raise, or this one if there is none.
Case draw_invalid(Draw& draw, const Case& c, const Scope& scope);

}  // namespace opsieve
