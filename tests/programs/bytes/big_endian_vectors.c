// Floats are packed byte by byte, by shifts that differ from lane to lane.
#include <stdint.h>
#include <string.h>

#define STEP 1e-2
#define TOLERANCE 1e-3
#include "../check.h"

typedef uint32_t Words __attribute__((vector_size(16)));
typedef uint8_t Bytes __attribute__((vector_size(4)));

double round_trip(const double *x, int n) {
  float sent = *x, received;
  uint32_t word;
  memcpy(&word, &sent, 4);
  volatile Bytes wire = __builtin_convertvector((Words){word, word, word, word} >> (Words){24, 16, 8, 0}, Bytes);
  Bytes got = wire;
  word = (uint32_t)got[0] << 24 | got[1] << 16 | got[2] << 8 | got[3];
  memcpy(&received, &word, 4);
  return received * received;
}

int main(void) { return CHECK(round_trip, 3.1); }
