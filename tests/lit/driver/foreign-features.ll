; Processors and features that LLVM 22 does not know cause no warning, and reach the output.
; RUN: enzympy %s -O2 -instcombine -S 2> %t.err | FileCheck %s
; RUN: enzympy %s -filetype=obj -o %t.o 2>> %t.err
; RUN: test ! -s %t.err
; CHECK: "target-cpu"="future" "target-features"="+avx2,-avx10.1-256,+fma" }
target triple = "x86_64-unknown-linux-gnu"

define double @square(double %x) "target-cpu"="future" "target-features"="+avx2,-avx10.1-256,+fma" {
  %y = fmul double %x, %x
  ret double %y
}
