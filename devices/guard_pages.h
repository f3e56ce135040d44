// A worker whose tensors lie between guard pages, so that a stray write ends the call that made it.
#pragma once

namespace opsieve {

inline constexpr int kExitOnStrayWrite = 86;

// In a process that is about to exec: preloads guard_pages/allocator.cpp.
void preload_guard_pages();

}  // namespace opsieve
