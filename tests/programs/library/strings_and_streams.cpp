// Settings are parsed and a log is written right beside the arithmetic.
// flags: -std=c++20
#include <charconv>
#include <iomanip>
#include <iostream>
#include <sstream>
#include <string>
#include <vector>
#ifdef _LIBCPP_VERSION
#include <format>
#endif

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

// The elements of a global vector and the buffer of a stream are both memory of unknown origin.
static std::vector<double> work;

double beside_a_global(const double *x, int n) {
  work.assign(x, x + n);
  std::stringstream text;
  char word[32], digits[32];
  text << "scale " << n << ' ' << work[0];
  text >> word;
  std::to_chars(digits, digits + sizeof digits, work[1]);
  double scale = text.view().starts_with(word) + text.str().find(' ');
#ifdef _LIBCPP_VERSION
  scale += std::format("{:.2f} {:>400}", work[0], n).size() / 100.;
#endif
  std::string taken = std::move(text).str();
  return work[0] * work[1] * (scale + taken.starts_with("scale 2") + (digits[0] == '-'));
}

int main() { return CHECK(configured, 0.3, -0.8, 1.1) | CHECK(beside_a_global, 0.3, -0.8); }
