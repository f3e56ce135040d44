/* Linked into a plug-in by opsieve_add_fuzzer. It takes the calls that GCC and clang insert for
 * -fsanitize-coverage=trace-pc,trace-cmp, and tells opsieve which code ran and which numbers it
 * compared with. Until opsieve asks, as under a repro, it does nothing. */
#include <stddef.h>
#include <stdint.h>

/* NOLINTBEGIN: the compilers' names */
#ifdef __cplusplus
extern "C" {
#endif

static uint8_t* edges;
static size_t edge_count;
static void (*on_constant)(uint64_t);

__attribute__((visibility("default"))) void opsieve_plugin_watch(uint8_t* table, size_t count,
                                                                 void (*note)(uint64_t)) {
  edges = table;
  edge_count = count;
  on_constant = note;
}

#define HOOK(name) __attribute__((visibility("hidden"))) void __sanitizer_cov_trace_##name

/* By its distance from this table, so that it is the same wherever the library is loaded. The count
 * is a power of two. */
HOOK(pc)(void) {
  const uintptr_t place = (uintptr_t)__builtin_return_address(0) - (uintptr_t)&edges;
  if (edges) edges[(place * 0x9E3779B1U >> 12) & (edge_count - 1)] = 1;
}

HOOK(const_cmp4)(uint32_t constant, uint32_t other) {
  (void)other;
  if (on_constant) on_constant(constant);
}

HOOK(const_cmp8)(uint64_t constant, uint64_t other) {
  (void)other;
  if (on_constant) on_constant(constant);
}

#define IGNORED(name) \
  HOOK(name)(void) {}
IGNORED(const_cmp1)
IGNORED(const_cmp2)
IGNORED(cmp1)
IGNORED(cmp2)
IGNORED(cmp4)
IGNORED(cmp8)
IGNORED(cmpf)
IGNORED(cmpd)
IGNORED(switch)

#ifdef __cplusplus
}
#endif
/* NOLINTEND */
