; Several inputs are linked, and main's result is the exit status.
; RUN: enzympy %S/Inputs/triple.ll -o %t.bc
; RUN: enzympy %s %t.bc -run; test $? = 42
; RUN: not enzympy %s -run 2>&1 | FileCheck %s --check-prefix MISSING
; RUN: not enzympy %s %t.bc %t.bc 2>&1 | FileCheck %s --check-prefix TWICE
; MISSING: error: cannot run: no definition of triple
; TWICE:   error: cannot link {{.*}} 'triple': symbol multiply defined
declare i32 @triple(i32)
declare void @never_called()

define i32 @main() {
  %y = call i32 @triple(i32 14)
  ret i32 %y
}
