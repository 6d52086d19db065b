define i32 @triple(i32 %x) {
  %slot = alloca i32
  store i32 %x, ptr %slot
  %same = load i32, ptr %slot
  %y = mul i32 %same, 3
  ret i32 %y
}
