#include <enzyme/enzyme.h>
#include <math.h>
#include <stdio.h>

__attribute__((noinline, annotate("enzyme_inactive"))) double table(double x) { return 2 * x; }

double swing(double angle, const double *drive, double count, double limit, double gain, double spare, int n) {
  double scale = floor(count) * table(gain); // </code><script>document.title = "run"</script> &amp; é
  double offset = sqrt(n);
  for (int i = 0; i < n; i++) {
    angle = angle * angle * drive[i];
    if (angle > limit) puts("high");
  }
  return angle * scale + offset;
}

int main(void) {
  double drive[] = {1, 2}, slope[2] = {0};
  __enzyme_autodiff((void *)swing, 0.5, drive, slope, 2.5, 9.0, 1.0, 0.0, 2);
}
