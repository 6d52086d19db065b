; Input from before opaque pointers leaves as an object file, fit for a shared library too.
; RUN: enzympy %s -filetype=obj -o %t.o 2> %t.err && test ! -s %t.err
; RUN: %clang %t.o -o %t && %t | FileCheck %s
; RUN: %clang -shared %t.o -o %t.so
; RUN: enzympy %s -o %t.ll 2>&1 | FileCheck %s --check-prefix WARNING
; CHECK:   old but good
; WARNING: warning: {{.*}} comes from LLVM 12, but the output needs LLVM 15
@text = constant [13 x i8] c"old but good\00"

declare i32 @puts(i8*)

define i32 @main() {
  call i32 @puts(i8* getelementptr ([13 x i8], [13 x i8]* @text, i64 0, i64 0))
  ret i32 0
}

!llvm.ident = !{!0}
!0 = !{!"clang version 12.0.1"}
