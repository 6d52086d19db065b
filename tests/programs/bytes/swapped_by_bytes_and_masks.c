// Swaps that take floats apart in registers, or mix their bits.
#include <stdint.h>
#include <string.h>

#include "../check.h"

typedef struct { long id; double value; } Item;

static void swap(void *a, void *b, size_t size) {
  for (unsigned char *p = a, *q = b; size--; p++, q++) {
    unsigned char kept = *p;
    *p = *q, *q = kept;
  }
}

double smallest_first(const double *x, int n) {
  Item items[n];
  for (int i = 0; i < n; i++) items[i] = (Item){i, x[i]};
  for (int i = 1; i < n; i++)
    if (items[i].value < items[0].value) swap(&items[i], items, sizeof(Item));
  return sin(items[0].value) + 10.1 * items[1].value * items[2].value;
}

double without_branches(const double *x, int n) {
  uint64_t bits[2];
  double sorted[2];
  memcpy(bits, x, sizeof bits);
  uint64_t change = (bits[0] ^ bits[1]) & -(uint64_t)(x[0] > x[1]);
  bits[0] ^= change, bits[1] ^= change;
  memcpy(sorted, bits, sizeof bits);
  return sorted[0] + 10 * sorted[1];
}

int main(void) {
  return CHECK(smallest_first, 5.1, 3.3, 0.7) | CHECK(without_branches, 5.1, 3.3) | CHECK(without_branches, 1, 2);
}
