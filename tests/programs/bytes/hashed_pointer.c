// A pointer that shares a struct with an indexed array is shifted, as a hash function would.
#include <stdint.h>

#include "../check.h"

typedef struct { double value[4]; const double *key; uint64_t hash; } Entry;

__attribute__((noinline)) static void rehash(volatile uintptr_t *words) { words[5] = words[4] >> 13; }

double hashed(const double *x, int n) {
  Entry entry = {{0}, x};
  for (int i = 0; i < n; i++) entry.value[i] = x[i] * x[i];
  rehash((volatile uintptr_t *)&entry);
  return entry.value[n - 1] * entry.key[0];
}

int main(void) { return CHECK(hashed, 0.3, 1.2, -0.7); }
