; What clang does not make of C.
target datalayout = "e-m:e-p270:32:32-p271:32:32-p272:64:64-i64:64-i128:128-f80:128-n8:16:32:64-S128"
target triple = "x86_64-unknown-linux-gnu"

@one = internal unnamed_addr constant i32 1
@another_one = internal unnamed_addr constant i32 1
@"odd,name(1)" = global i32 0

declare void @work(ptr)
declare i32 @personality(...)

define internal void @unused() {
  ret void
}

define void @invokes() personality ptr @personality {
  invoke void @work(ptr @one) to label %done unwind label %failed
done:
  call void @work(ptr @another_one)
  ret void
failed:
  %pad = landingpad { ptr, i32 } cleanup
  resume { ptr, i32 } %pad
}

define void @exits_early(ptr %p, i1 %c) {
  br i1 %c, label %slow, label %done, !prof !0
slow:
  call void @work(ptr %p)
  call void @work(ptr %p)
  call void @work(ptr %p)
  call void @work(ptr %p)
  br label %done
done:
  ret void
}

define void @calls_it(ptr %p, i1 %c) {
  call void @exits_early(ptr %p, i1 %c)
  ret void
}

define internal void @has_slot() alwaysinline {
  %slot = alloca i32
  call void @work(ptr %slot)
  ret void
}

define void @calls_has_slot() {
  call void @has_slot()
  ret void
}

define i32 @selects(ptr %p, i1 %c) {
  %slot = alloca i32
  store i32 1, ptr %slot
  %either = select i1 %c, ptr %slot, ptr %p
  %value = load i32, ptr %either
  ret i32 %value
}

; instcombine needs a second round to see that %again is always true.
define void @counts_down(i32 %n) {
entry:
  %top = sub i32 %n, 1
  br label %loop
loop:
  %i = phi i32 [ %top, %entry ], [ %lower, %body ]
  %lower = sub i32 %i, 1
  %again = icmp sge i32 %i, 0
  br i1 %again, label %body, label %done
body:
  call void @uses(i32 0)
  %left = icmp sgt i32 %lower, -1
  br i1 %left, label %loop, label %done
done:
  ret void
}

define void @leaves(i1 %c) {
entry:
  br label %loop
loop:
  br i1 %c, label %done, label %body
body:
  call void @uses(i32 0)
  br label %loop
done:
  ret void
}

define void @forks(i1 noundef %c) {
entry:
  br label %loop
loop:
  br i1 %c, label %left, label %latch
left:
  call void @uses(i32 0)
  br label %latch
latch:
  %again = call i1 @more()
  br i1 %again, label %loop, label %done
done:
  ret void
}

declare i1 @more()
declare void @uses(i32)

!0 = !{!"branch_weights", i32 1, i32 1000}
