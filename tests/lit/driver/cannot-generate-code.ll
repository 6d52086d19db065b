; RUN: not enzympy %s -filetype=obj -o %t.o 2>&1 | FileCheck %s
; RUN: test ! -e %t.o
; CHECK: error: LLVM cannot generate code for this module
; CHECK: no_such_instruction
define void @f() {
  call void asm sideeffect "no_such_instruction", ""()
  ret void
}
