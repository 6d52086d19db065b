// Settings are parsed and a log is written right beside the arithmetic.
#include <iomanip>
#include <iostream>
#include <sstream>
#include <string>
#include <vector>

#include "../check.h"

struct Term { std::string name; double value; };

double configured(const double *x, int n) {
  std::istringstream settings("stiffness_of_the_first_spring 2.5 damping 0.75 mass 1.25");
  std::vector<Term> terms;
  for (Term term; settings >> term.name >> term.value;) {
    term.value *= x[terms.size()];
    terms.push_back(term);
  }
  std::ostringstream log;
  double product = std::stod("1.5");
  for (const Term &term : terms) {
    product *= term.value + term.name.size();
    log << term.name + "=" << std::setprecision(3) << product << ' ' << std::to_string(term.value) << '\n';
  }
  std::cout << log.str() << std::flush;
  return product;
}

int main() { return CHECK(configured, 0.3, -0.8, 1.1); }
