"""An instruction of each opcode."""

import llforge as ll

_INTEGER = "add nsw,sub nuw,mul,udiv exact,sdiv,urem,srem,shl,lshr,ashr,and,or disjoint,xor"
_ARITHMETIC = [f"{op} i32 %x, 2" for op in _INTEGER.split(",")] + [
    f"{op} float %y, 2.0" for op in ("fadd nnan", "fsub fast", "fmul", "fdiv", "frem")
]
_REST = """
  fneg float %y
  icmp samesign ult i32 %x, 1
  fcmp olt float %y, 1.0
  trunc nuw i32 %x to i8
  zext nneg i32 %x to i64
  sext i32 %x to i64
  fptrunc float %y to half
  fpext float %y to double
  fptoui float %y to i8
  fptosi float %y to i8
  uitofp i32 %x to float
  sitofp i32 %x to float
  ptrtoint ptr %p to i64
  ptrtoaddr ptr %p to i64
  inttoptr i32 %x to ptr
  bitcast i32 %x to float
  addrspacecast ptr %p to ptr addrspace(1)
  alloca i8, i32 %x
  load atomic i32, ptr %p acquire, align 4
  store volatile i32 %x, ptr %p
  fence syncscope("singlethread") release
  cmpxchg weak ptr %p, i32 %x, i32 1 acq_rel monotonic
  atomicrmw umax ptr %p, i32 %x monotonic
  getelementptr inbounds [2 x i8], ptr %p, i32 %x, i32 1
  extractelement <2 x i8> %v, i32 %x
  insertelement <2 x i8> %v, i8 1, i32 %x
  shufflevector <2 x i8> %v, <2 x i8> zeroinitializer, <2 x i32> <i32 3, i32 poison>
  extractvalue {i8, i32} %s, 1
  insertvalue {i8, i32} %s, i32 %x, 1
  select i1 %c, i32 %x, i32 1
  freeze i32 %x
  va_arg ptr %p, i32
  tail call fastcc i32 %p(i32 inreg %x) cold ["deopt"(i32 1)]
  br i1 %c, label %one, label %end
one:
  phi i32 [%x, %entry]
  switch i32 %x, label %two [i32 1, label %end]
two:
  indirectbr ptr %p, [label %three]
three:
  callbr void asm "", "!i"() to label %four [label %end]
four:
  invoke void %p() to label %end unwind label %pad
pad:
  %caught = landingpad {ptr, i32} cleanup catch ptr null
  resume {ptr, i32} %caught
end:
  ret i32 %x
}
define void @funclets(ptr %p) personality ptr @personality {
  invoke void %p() to label %next unwind label %dispatch
next:
  br label %end
dispatch:
  %switch = catchswitch within none [label %handler] unwind label %cleanup
handler:
  %catch = catchpad within %switch [ptr null]
  catchret from %catch to label %never
cleanup:
  %clean = cleanuppad within none [i32 1]
  cleanupret from %clean unwind to caller
never:
  unreachable
end:
  ret void
}
declare i32 @personality(...)
"""
_HEAD = """
define i32 @f(i32 %x, float %y, ptr %p, i1 %c, <2 x i8> %v, {i8, i32} %s) personality ptr @personality {
entry:
"""


def one_of_each_opcode():
    module = ll.parse(_HEAD + "\n".join(_ARITHMETIC) + _REST)
    instructions = [inst for function in module.functions for inst in function.instructions]
    assert {inst.opcode for inst in instructions} == set(ll.Opcode)
    return instructions
