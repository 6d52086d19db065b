; RUN: not enzympy %s 2>&1 | FileCheck %s
; CHECK: error: {{.*}} comes from LLVM 31, and enzympy reads up to LLVM 22
; CHECK: hint:
declare void @f(ptr invented_later)

!llvm.ident = !{!0}
!0 = !{!"clang version 31.0.0"}
