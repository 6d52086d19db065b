; The JIT rounds to bfloat without the compiler's run-time library: 17 * 17 is 288, and 17 * 19 is 324.
; RUN: enzympy %s -run
define i32 @main(i32 %one) {
  %number = mul i32 %one, 17
  %x = sitofp i32 %number to bfloat
  %tie = fmul bfloat %x, %x
  %up = fmul bfloat %x, 19.0
  %difference = fsub bfloat %up, %tie
  %wrong = fcmp une bfloat %difference, 36.0
  %status = zext i1 %wrong to i32
  ret i32 %status
}
