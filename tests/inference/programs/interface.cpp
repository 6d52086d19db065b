// A trace interface of the program's own, by name and as a table: the order of calls and what they pass.
// flags: -fno-discard-value-names
#include <enzyme/trace.h>

#include <cstring>
#include <stdexcept>
#include <string>

#include "expect.h"

static std::string calls;
static char traces[8] = "tuvwxyz", given[] = "o", part[] = "p";
static int made;

static std::string name(void *trace) { return trace ? std::string(1, *(char *)trace) : "null"; }
static std::string show(void *data, uint64_t size) {
  double real;
  char text[32];
  memcpy(&real, &data, 8);
  if (size == 8) snprintf(text, 32, "%g", real);
  else snprintf(text, 32, size ? "%d:%d" : "pointer", size ? (int)(intptr_t)data : 0, (int)size);
  return text;
}
static void note(const char *what, void *trace, const std::string &rest) { calls += what + (" " + name(trace)) + rest + "; "; }
static std::string pair(const char *address, void *data, uint64_t size) { return " " + (address + ("=" + show(data, size))); }

extern "C" {
void *__enzyme_get_trace(void *t, const char *) { return note("get_trace", t, ""), part; }
uint64_t __enzyme_get_choice(void *t, const char *, void *out, uint64_t size) {
  return note("get", t, ""), *(double *)out = 5, size;
}
void __enzyme_insert_call(void *t, const char *a, void *inner) { note("call", t, strchr(a, '.') + (" " + name(inner))); }
void __enzyme_insert_choice(void *t, const char *a, double score, void *data, uint64_t size) {
  note("choice", t, pair(a, data, size) + " " + std::to_string((int)score));
}
void __enzyme_insert_argument(void *t, const char *a, void *data, uint64_t size) { note("argument", t, pair(a, data, size)); }
void __enzyme_insert_return(void *t, void *data, uint64_t size) { note("return", t, pair("", data, size)); }
void __enzyme_insert_function(void *t, void *function) { note(function ? "function" : "none", t, ""); }
void __enzyme_insert_gradient_choice(void *t, const char *a, void *data, uint64_t size) { note("dchoice", t, pair(a, data, size)); }
void __enzyme_insert_gradient_argument(void *t, const char *a, void *data, uint64_t size) { note("dargument", t, pair(a, data, size)); }
void *__enzyme_newtrace() { return traces + ++made; }
void __enzyme_freetrace(void *t) { note("free", t, ""); }
bool __enzyme_has_call(void *t, const char *) { return note("has_call", t, ""), t != nullptr; }
bool __enzyme_has_choice(void *t, const char *a) { return note("has", t, ""), t && *a == 'e'; }

double next(double mean) {
  if (mean > 100) throw std::range_error("far");
  return mean + 1;
}
double closeness(double mean, double x) { return -(x - mean) * (x - mean); }

ENZYMPY_NESTED double noise(double m) { return __enzyme_sample((void *)next, (void *)closeness, "e", m); }
double model(double a, int n, const double *y) {
  double mu = __enzyme_sample((void *)next, (void *)closeness, "mu", a);
  return n * __enzyme_observe(*y, (void *)closeness, "y", noise(mu));
}
double guarded(double a) {
  try {
    return noise(a);
  } catch (const std::range_error &) {
    return __enzyme_sample((void *)next, (void *)closeness, "instead", 0.0);
  }
}
}

static void *table[] = {(void *)__enzyme_get_trace, (void *)__enzyme_get_choice, (void *)__enzyme_insert_call,
                        (void *)__enzyme_insert_choice, (void *)__enzyme_insert_argument, (void *)__enzyme_insert_return,
                        (void *)__enzyme_insert_function, (void *)__enzyme_insert_gradient_choice,
                        (void *)__enzyme_insert_gradient_argument, (void *)__enzyme_newtrace, (void *)__enzyme_freetrace,
                        (void *)__enzyme_has_call, (void *)__enzyme_has_choice};

static void expect_calls(const std::string &wanted) {
  if (calls != wanted) failures = 1, printf("got  %s\nwant %s\n", calls.c_str(), wanted.c_str());
  calls.clear(), made = 0;
}

int main() {
  const double y = 7;
  double total = 0;
  const std::string entry = "function t; argument t a=2; argument t n=3:4; argument t y=pointer; ";
  const std::string run = entry + "choice t mu=3 -1; function u; argument u m=3; choice u e=4 -1; return u =4; "
                                  "call t.noise u; choice t y=7 -9; return t =21; ";
  EXPECT(model(2, 3, &y), 21), expect_calls("");
  EXPECT(__enzyme_trace((void *)model, 2.0, 3, enzyme_const, &y, enzyme_trace, traces), 21), expect_calls(run);
  EXPECT(__enzyme_likelihood((void *)model, 2.0, 3, enzyme_const, &y, enzyme_likelihood, &total), 21);
  EXPECT(total, -11), expect_calls("");

  __enzyme_condition((void *)model, 2.0, 3, enzyme_const, &y, enzyme_observations, given, enzyme_trace, traces);
  expect_calls(entry + "has o; choice t mu=3 -1; has_call o; get_trace o; function u; argument u m=3; has p; get p; "
                       "choice u e=5 -4; return u =5; call t.noise u; choice t y=7 -4; return t =21; ");

  EXPECT(__enzyme_trace((void *)model, 2.0, 3, enzyme_const, &y, enzyme_duptrace, traces, enzyme_interface, table), 2);
  expect_calls(run + "dchoice u e=4; dargument u m=2; dchoice t mu=0; dargument t a=2; ");

  table[9] = (void *)+[]() -> void * { return traces + 5; };
  EXPECT(__enzyme_trace((void *)guarded, 200.0, enzyme_trace, traces, enzyme_interface, table), 1);
  expect_calls("function t; argument t a=200; function y; argument y m=200; choice t instead=1 -1; return t =1; ");
  return failures;
}
