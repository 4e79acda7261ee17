// A target in plain values. llforge.Target has checked them, and documents them.
#pragma once

#include "binding/fields.h"

namespace llforge {

/// The spelling of one of LLVM's enumerators, or none for the default.
using Choice = std::optional<std::string>;

struct LibrarySettings {
  bool freestanding;
  std::vector<std::string> disabled;
  std::vector<std::pair<std::string, std::string>> renamed;
  Choice vector_library;
  LLFORGE_RECORD(LibrarySettings, freestanding, disabled, renamed, vector_library)
};

struct TargetSettings {
  std::string triple, cpu, features;
  std::string default_features; // The first of `features`, which a function's own override.
  std::string abi, fp_fusion, trap_function;
  Choice relocation, code_model, float_abi, exception_model, compress_debug_sections;
  unsigned level, stack_alignment;
  bool pie, no_infs, no_nans, no_signed_zeros, no_trapping_math, sign_dependent_rounding;
  bool guaranteed_tail_calls, fast_isel, trap_unreachable, init_array, zeros_in_bss;
  bool function_sections, data_sections, emulated_tls, integrated_assembler, assembly_comments;
  std::vector<std::pair<std::string, std::string>> function_attributes;
  LibrarySettings library;
  LLFORGE_RECORD(TargetSettings, triple, cpu, features, default_features, abi, fp_fusion,
                 trap_function, relocation, code_model, float_abi, exception_model,
                 compress_debug_sections, level, stack_alignment, pie, no_infs, no_nans,
                 no_signed_zeros, no_trapping_math, sign_dependent_rounding, guaranteed_tail_calls,
                 fast_isel, trap_unreachable, init_array, zeros_in_bss, function_sections,
                 data_sections, emulated_tls, integrated_assembler, assembly_comments,
                 function_attributes, library)
};

} // namespace llforge
