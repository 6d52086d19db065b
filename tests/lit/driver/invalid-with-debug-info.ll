; LLVM aborts on an invalid module that has debug information. The user gets an ordinary error.
; RUN: not enzympy %s 2>&1 | FileCheck %s
; CHECK: error: {{.*}} is not valid IR: Instruction does not dominate all uses
define i32 @f() {
  %a = add i32 %b, 1
  %b = add i32 1, 1
  ret i32 %a
}

!llvm.module.flags = !{!0}
!0 = !{i32 2, !"Debug Info Version", i32 3}
