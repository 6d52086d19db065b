; Types flow across calls, along copies and through pointers, and unfold as trees.
; RUN: enzympy %s -print-type-analysis -type-analysis-func=outer -o /dev/null | FileCheck %s
; CHECK:      element - {[-1]:Float@float} |{[-1]:Pointer, [-1,-1]:Float@float}:{} {[-1]:Integer}:{2,5,}
; CHECK:      outer - {} |{[-1]:Pointer}:{} {[-1]:Pointer}:{} {[-1]:Pointer}:{} {[-1]:Pointer}:{}
; CHECK-NEXT: ptr %source: {[-1]:Pointer, [-1,0]:Pointer, [-1,0,-1]:Float@float, [-1,8]:Integer, [-1,9]:Integer}
; CHECK-NEXT: ptr %copy: {[-1]:Pointer, [-1,0]:Pointer, [-1,0,-1]:Float@float, [-1,8]:Integer, [-1,9]:Integer}
; CHECK-NEXT: ptr %list: {[-1]:Pointer, [-1,0]:Pointer, [-1,0,0]:Pointer, [-1,0,0,0]:Pointer, [-1,0,0,0,0]:Pointer, [-1,0,0,0,0,0]:Pointer}
; CHECK-NEXT: ptr %union: {[-1]:Pointer, [-1,0]:Anything
; CHECK:      %pair = load { ptr, i16 }, ptr %copy, align 8: {[0]:Pointer, [0,-1]:Float@float, [8]:Integer, [9]:Integer}
; CHECK:      switch i16 %tag, label %walk [
; CHECK-NEXT:   i16 1, label %done
; CHECK-NEXT: ]: {}
; CHECK-NEXT: walk
define float @element(ptr %data, i64 %i) {
  %at = getelementptr float, ptr %data, i64 %i
  %x = load float, ptr %at
  ret float %x
}

define void @outer(ptr %source, ptr %copy, ptr %list, ptr %union) {
entry:
  call void @llvm.memcpy.p0.p0.i64(ptr %copy, ptr %source, i64 16, i1 false)
  %pair = load { ptr, i16 }, ptr %copy, align 8
  %data = extractvalue { ptr, i16 } %pair, 0
  %tag = extractvalue { ptr, i16 } %pair, 1
  %x = call float @element(ptr %data, i64 5)
  %y = call float @element(ptr %data, i64 2)
  %sum = fadd float %x, %y
  store float %sum, ptr %union
  %whole = fptosi float %x to i32
  store i32 %whole, ptr %union
  switch i16 %tag, label %walk [ i16 1, label %done ]
walk:
  %node = phi ptr [ %list, %entry ], [ %next, %walk ]
  %next = load ptr, ptr %node
  %end = icmp eq ptr %next, null
  br i1 %end, label %done, label %walk
done:
  ret void
}
