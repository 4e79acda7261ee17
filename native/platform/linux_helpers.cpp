// The compiler's helper routines that libgcc_s may lack. They are linked in from libgcc.a.
#ifdef __linux__
#include "platform/platform.h"

// clang-format off
#if defined(__x86_64__) && defined(__FLT16_MAX__) && !defined(__clang__)
#define HALF_HELPERS(X)                                                                            \
  X(__extendhfsf2) X(__extendhfdf2) X(__extendhfxf2) X(__extendhftf2) X(__truncsfhf2)              \
  X(__truncdfhf2) X(__truncxfhf2) X(__trunctfhf2) X(__fixhfti) X(__fixunshfti) X(__floattihf)      \
  X(__floatuntihf) X(__cpu_model) X(__cpu_features2) X(__cpu_indicator_init)
#elif defined(__aarch64__)
#define HALF_HELPERS(X)                                                                            \
  X(__extendhftf2) X(__trunctfhf2) X(__fixhfti) X(__fixunshfti) X(__floattihf) X(__floatuntihf)
#else
#define HALF_HELPERS(X)
#endif

#if !defined(__BFLT16_MAX__) || defined(__clang__)
#define BFLOAT_HELPERS(X)
#elif defined(__x86_64__)
#define BFLOAT_HELPERS(X)                                                                          \
  X(__extendbfsf2) X(__truncsfbf2) X(__truncdfbf2) X(__truncxfbf2) X(__trunctfbf2)                 \
  X(__floattibf) X(__floatuntibf)
#else
#define BFLOAT_HELPERS(X)                                                                          \
  X(__extendbfsf2) X(__truncsfbf2) X(__truncdfbf2) X(__trunctfbf2) X(__floattibf) X(__floatuntibf)
#endif

// With "+outline-atomics", as clang has it, each atomic operation is a call that suits the CPU.
#if defined(__aarch64__)
#define IN_EACH_ORDERING(X, name) X(name##_relax) X(name##_acq) X(name##_rel) X(name##_acq_rel)
#define IN_EACH_SIZE(X, name)                                                                      \
  IN_EACH_ORDERING(X, name##1) IN_EACH_ORDERING(X, name##2) IN_EACH_ORDERING(X, name##4)           \
  IN_EACH_ORDERING(X, name##8)
#define ATOMIC_HELPERS(X)                                                                          \
  IN_EACH_SIZE(X, __aarch64_cas) IN_EACH_ORDERING(X, __aarch64_cas16)                              \
  IN_EACH_SIZE(X, __aarch64_swp) IN_EACH_SIZE(X, __aarch64_ldadd) IN_EACH_SIZE(X, __aarch64_ldclr) \
  IN_EACH_SIZE(X, __aarch64_ldeor) IN_EACH_SIZE(X, __aarch64_ldset)
#else
#define ATOMIC_HELPERS(X)
#endif

#define HELPERS(X) HALF_HELPERS(X) BFLOAT_HELPERS(X) ATOMIC_HELPERS(X)
// clang-format on

#define DECLARE(name) extern "C" char helper##name[] asm(#name);
HELPERS(DECLARE)

namespace llforge::platform {

ArrayRef<std::pair<const char *, void *>> compiler_helpers() {
#define ENTRY(name) {#name, helper##name},
  static const std::vector<std::pair<const char *, void *>> helpers{HELPERS(ENTRY)};
  return helpers;
}

} // namespace llforge::platform
#endif
