/* Linked into a plug-in by opsieve_add_fuzzer. It takes the calls that GCC and clang insert for
 * -fsanitize-coverage=trace-pc,trace-cmp, and tells opsieve which code ran and which numbers it
 * compared. Unless opsieve asks, which `check` and a repro do not, it does nothing. */
#include <stdint.h>

/* NOLINTBEGIN: the compilers' names */
#ifdef __cplusplus
extern "C" {
#endif

typedef void (*OnEdge)(uintptr_t place);
typedef void (*OnComparison)(uintptr_t place, double left, double right, int is_float);
static OnEdge on_edge;
static OnComparison on_comparison;

__attribute__((visibility("default"))) void opsieve_plugin_set_hooks(OnEdge edge,
                                                                     OnComparison comparison) {
  on_edge = edge;
  on_comparison = comparison;
}

#define HOOK(name) __attribute__((visibility("hidden"))) void __sanitizer_cov_trace_##name
/* A distance within the library, so that it is the same wherever that is loaded. */
#define PLACE ((uintptr_t)__builtin_return_address(0) - (uintptr_t)&on_edge)

HOOK(pc)(void) {
  if (on_edge) on_edge(PLACE);
}

#define COMPARISON(name, Given, Read, is_float)                                                 \
  HOOK(name)(Given left, Given right) {                                                         \
    if (on_comparison) on_comparison(PLACE, (double)(Read)left, (double)(Read)right, is_float); \
  }
COMPARISON(const_cmp1, uint8_t, uint8_t, 0)
COMPARISON(const_cmp2, uint16_t, uint16_t, 0)
COMPARISON(const_cmp4, uint32_t, int32_t, 0)
COMPARISON(const_cmp8, uint64_t, int64_t, 0)
COMPARISON(cmp1, uint8_t, uint8_t, 0)
COMPARISON(cmp2, uint16_t, uint16_t, 0)
COMPARISON(cmp4, uint32_t, int32_t, 0)
COMPARISON(cmp8, uint64_t, int64_t, 0)
COMPARISON(cmpf, float, float, 1)
COMPARISON(cmpd, double, double, 1)

/* The count of the cases, their width, and then each. A long one picks an operator, not a size. */
HOOK(switch)(uint64_t value, const uint64_t* cases) {
  if (!on_comparison || cases[0] > 16) return;
  for (uint64_t i = 0; i < cases[0]; ++i)
    on_comparison(PLACE + (i << 28), (double)(int64_t)value, (double)(int64_t)cases[2 + i], 0);
}

#ifdef __cplusplus
}
#endif
/* NOLINTEND */
