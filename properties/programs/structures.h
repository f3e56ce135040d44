// The kinds of structure that compilers act on. Each adds a few steps, and may throw StepRefused.
#pragma once

#include "properties/programs/builder.h"

namespace opsieve {

// An operator, the more likely the more compilers do with it.
const Operator& draw_operator(Draw& draw);
// Whether a trace can bound a step of it.
bool can_be_step(const Operator& op);
Ref elementwise_step(ProgramBuilder& b, Ref x);
Ref view_step(ProgramBuilder& b, Ref x);
Ref swap_dims(ProgramBuilder& b, Ref x, int first, int second);

void add_chain(ProgramBuilder& b);
void add_reuse(ProgramBuilder& b);
void add_repetition(ProgramBuilder& b);
void add_undoing(ProgramBuilder& b);
void add_views(ProgramBuilder& b);
void add_rejoined_slices(ProgramBuilder& b);
void add_write(ProgramBuilder& b);
void add_two_writes(ProgramBuilder& b);
void add_scaled_step(ProgramBuilder& b);
void add_cast(ProgramBuilder& b);
void add_constants(ProgramBuilder& b);
void add_masks(ProgramBuilder& b);
// Elementwise steps before and after one that is not.
void add_fusion(ProgramBuilder& b);
// Attention, a norm and the like, in one of the ways that people write it.
void add_idiom(ProgramBuilder& b);

}  // namespace opsieve
