; A little of everything, for random calls and random damage to start from.
%Node = type { i32, ptr, [2 x double] }
%0 = type <{ i8, i64 }>
$shared = comdat any

@table = global [2 x ptr] [ptr @sum, ptr getelementptr (i8, ptr @text, i64 1)], align 16
@text = private unnamed_addr constant [3 x i8] c"hi\00"
@packed = linkonce_odr thread_local global %0 <{ i8 1, i64 2 }>, comdat($shared)
@target = global ptr blockaddress(@jumps, %far)
@other = weak alias i8, ptr @table
@llvm.global_ctors = appending global [1 x { i32, ptr, ptr }] [{ i32, ptr, ptr } { i32 1, ptr @throws, ptr null }]

declare i32 @printf(ptr, ...)
declare i32 @personality(...)
declare double @llvm.fabs.f64(double)

define i32 @sum(ptr noalias %list, i32 %n) nounwind !dbg !4 {
entry:
  %slot = alloca %Node
    #dbg_declare(ptr %slot, !6, !DIExpression(), !8)
    #dbg_value(ptr %list, !10, !DIExpression(), !8)
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %field = getelementptr inbounds %Node, ptr %list, i32 %i, i32 2, i64 1
  %number = load double, ptr %field, !dbg !8
  %size = call fast double @llvm.fabs.f64(double %number), !dbg !8
  store double %size, ptr %slot
  %next = add nsw i32 %i, 1
    #dbg_value(!DIArgList(i32 %next, i32 %n), !6, !DIExpression(DW_OP_LLVM_arg, 0, DW_OP_LLVM_arg, 1, DW_OP_plus), !8)
  %more = icmp slt i32 %next, %n
  br i1 %more, label %loop, label %done, !llvm.loop !9
done:
  ret i32 %next
}

define <4 x i32> @jumps(<4 x i32> %v, i64 %key, ptr %p) {
  %old = atomicrmw add ptr %p, i64 %key seq_cst
  %pair = cmpxchg ptr %p, i64 %old, i64 0 acquire monotonic
  %seen = extractvalue { i64, i1 } %pair, 0
  switch i64 %seen, label %near [ i64 1, label %far ]
near:
  indirectbr ptr %p, [label %far]
far:
  %turned = shufflevector <4 x i32> %v, <4 x i32> poison, <4 x i32> <i32 3, i32 2, i32 1, i32 0>
  ret <4 x i32> %turned
}

define void @throws() personality ptr @personality {
  %count = invoke i32 (ptr, ...) @printf(ptr @text) to label %fine unwind label %pad
fine:
  invoke void asm unwind "nop", ""() to label %end unwind label %dispatch
pad:
  %cleanup = cleanuppad within none []
  cleanupret from %cleanup unwind to caller
dispatch:
  %switch = catchswitch within none [label %handler] unwind to caller
handler:
  %catch = catchpad within %switch [ptr null]
  catchret from %catch to label %end
end:
  ret void
}

!llvm.dbg.cu = !{!1}
!llvm.module.flags = !{!0}
!0 = !{i32 2, !"Debug Info Version", i32 3}
!1 = distinct !DICompileUnit(language: DW_LANG_C, file: !2, emissionKind: FullDebug)
!2 = !DIFile(filename: "a.c", directory: "/")
!3 = !DISubroutineType(types: !{!7})
!4 = distinct !DISubprogram(name: "sum", file: !2, type: !3, spFlags: DISPFlagDefinition, unit: !1)
!5 = distinct !DILexicalBlock(scope: !4, file: !2, line: 2)
!6 = !DILocalVariable(name: "x", scope: !5, type: !7)
!7 = !DIBasicType(name: "int", size: 32, encoding: DW_ATE_signed)
!8 = !DILocation(line: 3, column: 1, scope: !5)
!9 = distinct !{!9, !{!"llvm.loop.mustprogress"}}
!10 = !DILocalVariable(name: "list", arg: 1, scope: !4, type: !11)
!11 = !DIDerivedType(tag: DW_TAG_pointer_type, baseType: !12, size: 64)
!12 = distinct !DICompositeType(tag: DW_TAG_structure_type, name: "Node", size: 256, elements: !{!13})
!13 = !DIDerivedType(tag: DW_TAG_member, name: "numbers", baseType: !14, size: 128, offset: 128)
!14 = !DICompositeType(tag: DW_TAG_array_type, baseType: !7, size: 128, elements: !{!DISubrange(count: 4)})
