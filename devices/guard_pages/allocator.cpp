// Preloaded into a worker, it takes over the aligned allocations, from which frameworks make their
// tensors. Each block lies between read-only pages, so a write past it ends the process at once,
// and a vector load past it does not. The padding beside the block is checked when it is freed.
//
// It must load into any interpreter, so it uses only the C library.
#include <dlfcn.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstdint>
#include <cstring>

#include "devices/guard_pages.h"

namespace {

constexpr size_t kArenaBytes = size_t{1} << 38;  // of addresses, none of which is used twice
constexpr size_t kLeastGapBytes = size_t{1} << 16;
constexpr unsigned char kPadding = 0xA5;

size_t page = 0;
unsigned char* arena = nullptr;
std::atomic<size_t> arena_used = 0;
void (*next_free)(void*) = nullptr;

template <typename Function>
Function* next(const char* name) {
  return reinterpret_cast<Function*>(dlsym(RTLD_NEXT, name));
}

bool in_arena(const void* at) {
  return arena != nullptr &&
         reinterpret_cast<uintptr_t>(at) - reinterpret_cast<uintptr_t>(arena) < kArenaBytes;
}

size_t round_up(size_t size, size_t unit) { return (size + unit - 1) / unit * unit; }

unsigned char* first_page_of(void* block) {
  return static_cast<unsigned char*>(block) - reinterpret_cast<uintptr_t>(block) % page;
}

// It is kept in the page before the block.
size_t& size_at(void* block) { return *reinterpret_cast<size_t*>(first_page_of(block) - page); }

// Null when the addresses, or the kernel's limit on mappings, have run out.
void* allocate_guarded(size_t alignment, size_t size) {
  if (arena == nullptr || alignment == 0 || alignment > page || size == 0 ||
      size > kArenaBytes / 64)
    return nullptr;
  const size_t pages = round_up(size, page);
  const size_t all = page + pages + std::max(pages, kLeastGapBytes);
  const size_t start = arena_used.fetch_add(all);
  if (start + all > kArenaBytes ||
      mprotect(arena + start, page + pages, PROT_READ | PROT_WRITE) != 0)
    return nullptr;
  unsigned char* const first = arena + start + page;
  std::memset(first, kPadding, pages);
  void* const block = first + pages - round_up(size, alignment);
  size_at(block) = size;
  mprotect(first - page, page, PROT_READ);
  return block;
}

void free_guarded(void* block) {
  const size_t size = size_at(block);
  unsigned char* const first = first_page_of(block);
  auto* const begin = static_cast<unsigned char*>(block);
  const auto is_padding = [](unsigned char byte) { return byte == kPadding; };
  if (!std::all_of(first, begin, is_padding) ||
      !std::all_of(begin + size, first + round_up(size, page), is_padding))
    _exit(opsieve::kExitOnStrayWrite);
  const size_t all = page + round_up(size, page);
  madvise(first - page, all, MADV_DONTNEED);
  mprotect(first - page, all, PROT_READ);
}

void on_fault(int signal, siginfo_t* fault, void* /*context*/) {
  if (in_arena(fault->si_addr)) _exit(opsieve::kExitOnStrayWrite);
  std::signal(signal, SIG_DFL);
  std::raise(signal);
}

[[gnu::constructor]] void start_guarding() {
  next_free = next<void(void*)>("free");
  page = sysconf(_SC_PAGESIZE);
  void* const reserved =
      mmap(nullptr, kArenaBytes, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (reserved != MAP_FAILED) arena = static_cast<unsigned char*>(reserved);
  struct sigaction action{};
  action.sa_sigaction = on_fault;
  action.sa_flags = SA_SIGINFO;
  sigaction(SIGSEGV, &action, nullptr);
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
extern "C" {

int posix_memalign(void** block, size_t alignment, size_t size) noexcept {
  *block = allocate_guarded(alignment, size);
  if (*block != nullptr) return 0;
  return next<int(void**, size_t, size_t)>("posix_memalign")(block, alignment, size);
}

void* aligned_alloc(size_t alignment, size_t size) noexcept {
  void* const block = allocate_guarded(alignment, size);
  return block != nullptr ? block : next<void*(size_t, size_t)>("aligned_alloc")(alignment, size);
}

// What is freed before this library starts is leaked, since dlsym may itself call free.
void free(void* block) noexcept {
  if (in_arena(block)) return free_guarded(block);
  if (next_free != nullptr) next_free(block);
}

void* realloc(void* block, size_t size) noexcept {
  static void* (*next_realloc)(void*, size_t) = nullptr;
  if (next_realloc == nullptr) next_realloc = next<void*(void*, size_t)>("realloc");
  if (!in_arena(block)) return next_realloc(block, size);
  void* const moved = next_realloc(nullptr, size);
  if (moved == nullptr) return nullptr;
  std::memcpy(moved, block, std::min(size, size_at(block)));
  free_guarded(block);
  return moved;
}
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
