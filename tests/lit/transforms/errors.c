// What cannot be batched, truncated or made virtual is refused, with the place.
// RUN: for n in $(seq 14); do %clang -O1 -g -DCASE=$n -S -emit-llvm %s -o - | not enzympy -enzyme -S 2>&1 || exit 1; done > %t
// RUN: FileCheck %s < %t
extern int enzyme_width, enzyme_scalar, enzyme_dup;
void __enzyme_batch(void *, ...), *__enzyme_truncate_op_func(void *, ...), *__enzyme_truncate_mem_func(void *, ...);
double *__enzyme_todense(void *, void *, ...);
double global, outside(double);

double halve(double x) { while (x > 1) x /= 2; return x; }
void publish(double x) { global = x; }
void put(double *p, double x) { *p = x; }
void count(int *bins, int k) { bins[k]++; }
long low_bits(double x) { union { double d; long l; } u = {x}; return u.l & 7; }
double load(long offset, int k) { return k; }
void store(double value, long offset, int k) {}

void *test(void *p, int n) {
  switch (CASE) {
  // CHECK: errors.c:9:{{.*}}a branch depends on a value that differs between lanes
  case 1: __enzyme_batch(halve, enzyme_width, 2, 1.0, 2.0); break;
  // CHECK: errors.c:10:{{.*}}each lane stores its own value to a global
  case 2: __enzyme_batch(publish, enzyme_width, 2, 1.0, 2.0); break;
  // CHECK: errors.c:11:{{.*}}each lane stores its own value to the same address
  case 3: __enzyme_batch(put, enzyme_width, 2, enzyme_scalar, p, 1.0, 2.0); break;
  // CHECK: errors.c:12:{{.*}}each lane writes to shared memory that is also read
  case 4: __enzyme_batch(count, enzyme_width, 2, enzyme_scalar, p, n, n); break;
  // CHECK: errors.c:28:{{.*}}too few operands for argument 1 of @halve
  case 5: __enzyme_batch(halve, enzyme_width, 2, 1.0); break;
  // CHECK: unknown marker `enzyme_dup`
  case 6: __enzyme_batch(halve, enzyme_dup, 1.0); break;
  // CHECK: the function operand of @__enzyme_batch is not known at compile time
  case 7: __enzyme_batch(p, 1.0); break;
  // CHECK: errors.c:34:{{.*}}the format 11-52 is not narrower than 11-52
  case 8: return __enzyme_truncate_op_func(halve, 64, 64);
  // CHECK: the format 11-52 is not narrower than 8-23
  case 9: return __enzyme_truncate_op_func(halve, 32, 64);
  // CHECK: are not two or three constants
  case 10: return __enzyme_truncate_op_func(halve, 64, n);
  // CHECK: @outside has no body
  case 11: return __enzyme_truncate_op_func(outside, 64, 32);
  // CHECK: errors.c:13:{{.*}}the bits of a truncated float are opaque
  case 12: return __enzyme_truncate_mem_func(low_bits, 64, 32);
  // CHECK: @put cannot serve as a store
  case 13: return __enzyme_todense(load, put, 1);
  // CHECK: @load takes 1 extra operand{{.*}}, but 0
  case 14: return __enzyme_todense(load, store);
  }
  return 0;
}
