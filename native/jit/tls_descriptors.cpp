// The functions of TLS descriptors, which save the registers that C++ would not.
#include "jit/thread_locals.h"
#include "platform/assembly.h"

extern "C" {
char llforge_macho_descriptor(), llforge_elf_descriptor();

[[gnu::used]] void *llforge_follow_descriptor(const llforge::TLSDescriptor *descriptor) {
  return llforge::thread_local_address(&descriptor->index);
}
}

// clang-format off
#if defined(__x86_64__)
LLFORGE_ASSEMBLY_FUNCTION(llforge_macho_descriptor, R"(
  push %rbp
  .cfi_def_cfa_offset 16
  .cfi_offset %rbp, -16
  mov %rsp, %rbp
  .cfi_def_cfa_register %rbp
  and $-16, %rsp
  .irp name, rcx, rdx, rsi, rdi, r8, r9, r10, r11
  push %\name
  .endr
  call )" LLFORGE_SYMBOL(llforge_follow_descriptor) R"(
  .irp name, r11, r10, r9, r8, rdi, rsi, rdx, rcx
  pop %\name
  .endr
  leave
  .cfi_def_cfa %rsp, 8
  ret
)");
#else
asm(R"(
  .macro follow_descriptor is_relative
  stp x29, x30, [sp, #-16]!
  mov x29, sp
  .cfi_def_cfa x29, 16
  .cfi_offset x30, -8
  .cfi_offset x29, -16
  sub sp, sp, #672
  .irp n, 1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18
  str x\n, [sp, #512 + 8 * \n]
  .endr
  .irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31
  str q\n, [sp, #16 * \n]
  .endr
  bl )" LLFORGE_SYMBOL(llforge_follow_descriptor) R"(
  .if \is_relative
  mrs x1, tpidr_el0
  sub x0, x0, x1
  .endif
  .irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31
  ldr q\n, [sp, #16 * \n]
  .endr
  .irp n, 1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18
  ldr x\n, [sp, #512 + 8 * \n]
  .endr
  mov sp, x29
  ldp x29, x30, [sp], #16
  .cfi_def_cfa sp, 0
  ret
  .endm
)");
LLFORGE_ASSEMBLY_FUNCTION(llforge_macho_descriptor, "follow_descriptor 0");
LLFORGE_ASSEMBLY_FUNCTION(llforge_elf_descriptor, "follow_descriptor 1");
#endif
// clang-format on

namespace llforge {

void *macho_descriptor_function() { return reinterpret_cast<void *>(llforge_macho_descriptor); }

void *elf_descriptor_function() {
#if defined(__aarch64__)
  return reinterpret_cast<void *>(llforge_elf_descriptor);
#else
  return nullptr;
#endif
}

} // namespace llforge
