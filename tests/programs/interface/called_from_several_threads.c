// Threads take gradients at the same time, each with a tape of its own.
#include <pthread.h>

#include "../check.h"

double settle(const double *x, int n) {
  double y = x[0];
  for (int i = 0; i < 2000; i++) y += 1e-3 * sin(x[1] * y);
  return y;
}

void *work(void *start) {
  double from = *(double *)start;
  for (int round = 0; round < 50; round++)
    if (CHECK(settle, from, 1 + 0.01 * round)) return start;
  return NULL;
}

int main(void) {
  double start[4] = {0.2, 0.5, 0.9, 1.4};
  pthread_t thread[4];
  int bad = 0;
  for (int i = 0; i < 4; i++) pthread_create(&thread[i], NULL, work, &start[i]);
  for (int i = 0; i < 4; i++) {
    void *failed;
    pthread_join(thread[i], &failed);
    bad |= failed != NULL;
  }
  return bad;
}
