; Runs compiled code without the GIL, and turns what would end the process into a Python exception.

%Guard = type { [64 x i64], [512 x i8] } ; A jmp_buf, and the message.

@current = internal thread_local global ptr null
@enzympy.Stopped = external global i8
@_ZTISt9exception = external global ptr

@format.text = private constant [3 x i8] c"%s\00"
@name.in.parallel = private constant [16 x i8] c"omp_in_parallel\00"
@format.exit = private constant [25 x i8] c"the code called exit(%d)\00"
@format.abort = private constant [24 x i8] c"the code called abort()\00"
@format.assert = private constant [29 x i8] c"%s:%u: assertion `%s` failed\00"
@format.thrown = private constant [32 x i8] c"the code threw an exception: %s\00"
@format.other = private constant [28 x i8] c"the code threw an exception\00"
@format.panic = private constant [18 x i8] c"the code panicked\00"
@format.line = private constant [4 x i8] c"%s\0A\00"

; Returns whether `work(frame)` came to its end.
define i1 @guard.run(ptr %work, ptr %frame) personality ptr @__gxx_personality_v0 {
  %guard = alloca %Guard, align 16
  %message = getelementptr %Guard, ptr %guard, i32 0, i32 1
  %outer = load ptr, ptr @current
  store ptr %guard, ptr @current
  %thread = call ptr @PyEval_SaveThread()
  %jumped = call i32 @_setjmp(ptr %guard) returns_twice
  %is.first = icmp eq i32 %jumped, 0
  br i1 %is.first, label %run, label %stopped
run:
  invoke void %work(ptr %frame) to label %done unwind label %caught
done:
  store ptr %outer, ptr @current
  call void @PyEval_RestoreThread(ptr %thread)
  ret i1 true
caught:
  %pad = landingpad { ptr, i32 } catch ptr @_ZTISt9exception catch ptr null
  %thrown = extractvalue { ptr, i32 } %pad, 0
  %selector = extractvalue { ptr, i32 } %pad, 1
  %object = call ptr @__cxa_begin_catch(ptr %thrown)
  %standard = call i32 @llvm.eh.typeid.for.p0(ptr @_ZTISt9exception)
  %has.text = icmp eq i32 %selector, %standard
  br i1 %has.text, label %ask, label %describe
ask:
  %table = load ptr, ptr %object
  %slot = getelementptr ptr, ptr %table, i64 2 ; `what` follows the two destructors.
  %what = load ptr, ptr %slot
  %said = call ptr %what(ptr %object)
  br label %describe
describe:
  %format = phi ptr [ @format.thrown, %ask ], [ @format.other, %caught ]
  %text = phi ptr [ %said, %ask ], [ null, %caught ]
  call i32 (ptr, i64, ptr, ...) @snprintf(ptr %message, i64 512, ptr %format, ptr %text)
  call void @__cxa_end_catch()
  br label %stopped
stopped:
  store ptr %outer, ptr @current
  call void @PyEval_RestoreThread(ptr %thread)
  call ptr (ptr, ptr, ...) @PyErr_Format(ptr @enzympy.Stopped, ptr @format.text, ptr %message)
  ret i1 false
}

; A child that the code forks must never return to Python.
@llvm.global_ctors = appending global [1 x { i32, ptr, ptr }] [{ i32, ptr, ptr } { i32 0, ptr @start, ptr null }]

define internal void @start() {
  call i32 @__register_atfork(ptr null, ptr null, ptr @forget, ptr null)
  ret void
}

define internal void @forget() {
  store ptr null, ptr @current
  ret void
}

; There is no way back to Python from a thread that the code started, or out of a parallel region.
define internal void @stop(ptr %format, ptr %first, i64 %second, ptr %third) noreturn {
  %spare = alloca %Guard, align 16
  %current = load ptr, ptr @current
  %is.foreign = icmp eq ptr %current, null
  %guard = select i1 %is.foreign, ptr %spare, ptr %current
  %message = getelementptr %Guard, ptr %guard, i32 0, i32 1
  call i32 (ptr, i64, ptr, ...) @snprintf(ptr %message, i64 512, ptr %format, ptr %first, i64 %second, ptr %third)
  br i1 %is.foreign, label %end, label %look
look:
  %in.parallel = call ptr @dlsym(ptr null, ptr @name.in.parallel)
  %is.serial = icmp eq ptr %in.parallel, null
  br i1 %is.serial, label %jump, label %ask
ask:
  %answer = call i32 %in.parallel()
  %is.outside = icmp eq i32 %answer, 0
  br i1 %is.outside, label %jump, label %end
jump:
  call void @_longjmp(ptr %guard, i32 1)
  unreachable
end:
  call i32 (i32, ptr, ...) @dprintf(i32 2, ptr @format.line, ptr %message)
  call void @_exit(i32 1)
  unreachable
}

define void @guard.fail(ptr %message) {
  call void @stop(ptr @format.text, ptr %message, i64 0, ptr null)
  unreachable
}

define void @guard.exit(i32 %status) {
  %word = inttoptr i32 %status to ptr
  call void @stop(ptr @format.exit, ptr %word, i64 0, ptr null)
  unreachable
}

define void @guard.abort() {
  call void @stop(ptr @format.abort, ptr null, i64 0, ptr null)
  unreachable
}

define void @guard.assert(ptr %condition, ptr %file, i32 %line, ptr %function) {
  %word = zext i32 %line to i64
  call void @stop(ptr @format.assert, ptr %file, i64 %word, ptr %condition)
  unreachable
}

define void @guard.panic() {
  call void @stop(ptr @format.panic, ptr null, i64 0, ptr null)
  unreachable
}

define i32 @guard.personality() {
  ret i32 8 ; _URC_CONTINUE_UNWIND
}

define ptr @guard.allocate(i64 %size, i64 %align) {
  %memory = call ptr @memalign(i64 %align, i64 %size)
  call ptr @memset(ptr %memory, i32 0, i64 %size)
  ret ptr %memory
}

define ptr @guard.reallocate(ptr %old, i64 %size, i64 %align, i64 %wanted) {
  %new = call ptr @memalign(i64 %align, i64 %wanted)
  %kept = call i64 @llvm.umin.i64(i64 %size, i64 %wanted)
  call ptr @memcpy(ptr %new, ptr %old, i64 %kept)
  call void @free(ptr %old)
  ret ptr %new
}

define void @guard.free(ptr %memory) {
  call void @free(ptr %memory)
  ret void
}

define void @guard.nothing() {
  ret void
}

declare ptr @memalign(i64, i64)
declare ptr @memset(ptr, i32, i64)
declare ptr @memcpy(ptr, ptr, i64)
declare void @free(ptr)
declare ptr @PyEval_SaveThread()
declare void @PyEval_RestoreThread(ptr)
declare ptr @PyErr_Format(ptr, ptr, ...)
declare i32 @_setjmp(ptr) returns_twice
declare void @_longjmp(ptr, i32) noreturn
declare i32 @snprintf(ptr, i64, ptr, ...)
declare i32 @dprintf(i32, ptr, ...)
declare ptr @dlsym(ptr, ptr)
declare void @_exit(i32)
declare i32 @__register_atfork(ptr, ptr, ptr, ptr)
declare i32 @__gxx_personality_v0(...)
declare ptr @__cxa_begin_catch(ptr)
declare void @__cxa_end_catch()
declare i32 @llvm.eh.typeid.for.p0(ptr)
