// What input replaces loses its derivative, and what it does not reach keeps it.
#include <sstream>

#include "../check.h"

double scanned(const double *x, int n) {
  struct { double first; int count; float second; double unreached; } row = {x[0], 0, 1, x[1]};
  double before = row.first * row.unreached;
  sscanf("7 2.5 3 4% end", "%*d %lf %d %f%% %lf", &row.first, &row.count, &row.second, &row.unreached);
  return before + row.first * row.count * row.second * row.unreached * x[2];
}

double extracted(const double *x, int n) {
  double values[] = {x[0], x[1], x[2]};
  std::istringstream("1.5 -2") >> values[0] >> values[1] >> values[2];
  return values[0] * values[1] * values[2] * x[0];
}

const double stored[] = {1.5, -2};

double short_read(const double *x, int n) {
  double values[] = {x[0], x[1], x[2]};
  FILE *file = tmpfile();
  fwrite(stored, sizeof stored, 1, file);
  rewind(file);
  fread(values, sizeof *values, n, file);
  fclose(file);
  return values[0] * values[1] * values[2] * x[0];
}

double short_stream(const double *x, int n) {
  double values[] = {x[0], x[1], x[2]};
  std::istringstream(std::string((const char *)stored, sizeof stored)).read((char *)values, sizeof values);
  return values[0] * values[1] * values[2] * x[0];
}

int main() {
  return CHECK(scanned, 0.3, -0.8, 1.1) | CHECK(extracted, 0.3, -0.8, 1.1) |
         CHECK(short_read, 0.3, -0.8, 1.1) | CHECK(short_stream, 0.3, -0.8, 1.1);
}
