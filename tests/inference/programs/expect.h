#pragma once

#include <math.h>
#include <stdio.h>

static int failures;

static void expect(int line, const char *what, double got, double want, double tolerance) {
  if (!(fabs(got - want) <= tolerance)) failures = 1, printf("line %d, %s: got %.12g, want %.12g\n", line, what, got, want);
}

#define NEAR(got, want, tolerance) expect(__LINE__, #got, got, want, tolerance)
#define EXPECT(got, want) NEAR(got, want, 1e-10)
