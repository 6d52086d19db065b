// A pointer in the caller's memory may lack a shadow. The usual case still gets a vector loop.
// RUN: %clang --target=x86_64-linux-gnu -O1 -S -emit-llvm %s -o %t.ll
// RUN: enzympy %t.ll -enzyme -S | FileCheck %s
// CHECK-LABEL: define internal void @diffescale(
// CHECK:         store <2 x double>
typedef struct { double *in, *out; long n; } Job;
void __enzyme_autodiff(void *, ...);

void scale(Job *job) {
  for (long i = 0; i < job->n; i++) job->out[i] += 3 * job->in[i];
}

void gradient(Job *job, Job *shadow) { __enzyme_autodiff(scale, job, shadow); }
