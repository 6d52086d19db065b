#include <enzyme/enzyme.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>

__attribute__((noinline, annotate("enzyme_inactive"))) double table(double x) { return 2 * x; }

double swing(double angle, const double *drive, double count, double limit, double gain, double spare, int n) {
  double scale = floor(count) * table(gain); // </code><script>document.title = "run"</script> &amp; é
  double offset = sqrt(n);
  for (int i = 0; i < n; i++) {
    angle = angle * angle * drive[i % 2];
    if (angle > limit) puts("high");
  }
  return angle * scale + offset;
}

// Prints the most bytes of memory that this many iterations take.
int main(int count, char **arguments) {
  double drive[] = {1, 2}, slope[2] = {0};
  __enzyme_autodiff((void *)swing, 0.5, drive, slope, 2.5, 9.0, 1.0, 0.0, atoi(arguments[1]));
  struct rusage usage;
  getrusage(RUSAGE_SELF, &usage);
  printf("%ld\n", usage.ru_maxrss * 1024);
  return slope[0] != 0;
}
