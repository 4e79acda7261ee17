// The few functions that C++ cannot express.
#pragma once

#if !defined(__x86_64__) && !defined(__aarch64__)
#error "llforge runs on x86-64 and AArch64"
#endif

#ifdef __APPLE__
#define LLFORGE_SYMBOL(name) "_" #name
#define LLFORGE_HIDE(name) ".private_extern " LLFORGE_SYMBOL(name) "\n"
#else
#define LLFORGE_SYMBOL(name) #name
#define LLFORGE_HIDE(name) ".hidden " #name "\n.type " #name ", %function\n"
#endif

// clang-format off
/// Defines a function that only the core can see.
#define LLFORGE_ASSEMBLY_FUNCTION(name, body)                                                      \
  asm(".text\n.p2align 4\n.globl " LLFORGE_SYMBOL(name) "\n" LLFORGE_HIDE(name)                    \
      LLFORGE_SYMBOL(name) ":\n.cfi_startproc\n" body "\n.cfi_endproc")
// clang-format on
