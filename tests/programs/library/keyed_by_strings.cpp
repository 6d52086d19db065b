// Active values sit beside strings, and `std::endl` makes a virtual call into the library.
#include <complex>
#include <fstream>
#include <map>
#include <sstream>
#include <string>
#include <vector>

#include "../check.h"

double totals(const double *x, int n) {
  std::map<std::string, double> by_name;
  std::vector<std::string> names;
  for (int i = 0; i < 7; i++) {
    names.push_back("a name that is too long to be inline " + std::to_string(i % 3));
    by_name[names.back()] += x[i % n] * i;
  }
  double sum = 0;
  for (const auto &name : names) sum = sin(sum) + by_name.at(name) * name.back() / 50;
  std::ofstream log("/dev/null");
  for (const auto &[name, total] : by_name) log << name << ": " << total;
  log << std::complex<double>(sum, 1) << std::endl;
  return sum;
}

double parsed(const double *x, int n) {
  std::istringstream table("1,2.5\n3,4\n");
  double sum = x[0];
  for (std::string line; std::getline(table, line);)
    sum = sum * x[1] + std::stod(line.substr(line.find(',') + 1)) * (line[0] == '1' ? x[2] : sum);
  return sum;
}

int main() { return CHECK(totals, 0.4, -0.8, 1.1) | CHECK(parsed, 0.4, -0.8, 1.1); }
