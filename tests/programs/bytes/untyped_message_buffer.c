// Integers and doubles are serialised into one byte buffer at odd offsets, and read back.
#include <string.h>

#include "../check.h"

typedef struct { unsigned char bytes[128]; size_t written, read; } Message;

__attribute__((noinline)) void put(Message *m, const void *item, size_t size) {
  memcpy(m->bytes + m->written, item, size);
  m->written += size;
}

__attribute__((noinline)) void get(Message *m, void *item, size_t size) {
  memcpy(item, m->bytes + m->read, size);
  m->read += size;
}

double round_trip(const double *x, int n) {
  Message message = {0};
  for (short i = 0; i < n; i++) put(&message, &i, sizeof i), put(&message, &x[i], sizeof x[i]);
  double sum = 0, value;
  for (short power; message.read < message.written; sum += pow(value, power + 1))
    get(&message, &power, sizeof power), get(&message, &value, sizeof value);
  return sum;
}

int main(void) { return CHECK(round_trip, 0.3, -0.8, 1.1); }
