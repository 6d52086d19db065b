; Constant expressions that LLVM has since removed are still read.
; RUN: enzympy %s -run; test $? = 42
@table = constant { [2 x i32] } { [2 x i32] [i32 1, i32 30] }

declare extern_weak void @absent()

define i32 @main() {
entry: ; A lone " in a comment.
  br i1 icmp ne (ptr @absent, ptr null), label %never, label %exit
never:
  ret i32 1
exit:
  %a = phi i32 [ select (i1 icmp eq (ptr @absent, ptr null), i32 10, i32 20), %entry ]
  %b = load i32, ptr getelementptr inbounds ({ [2 x i32] }, ptr @table, i32 0, inrange i32 0, i32 1)
  %sum = add i32 %a, %b
  %all = add i32 %sum, add (i32 zext (i1 icmp eq (ptr @absent, ptr null) to i32), i32 1)
  ret i32 %all
}
