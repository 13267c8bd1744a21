#pragma once

// A softmax's weights as a product of factors, which is the same however the softmax is spelt.

#include <map>
#include <string>

#include "lower/attention/space.h"

namespace stoker::lowering {

// A product of powers of scalar nodes.
struct Scale {
  std::map<NodeId, int> powers;
  bool binary = false;  // times ln 2, as under exp2

  Scale times(NodeId scalar, int power) const;
  // Whether it is above zero at any dims, whatever the inputs.
  bool is_positive(const Graph& graph) const;
  bool operator==(const Scale& other) const = default;
};

// Takes the scalars by which an element is multiplied or divided into the scale, and returns the rest.
Access without_scalars(Space& space, Access at, Scale& scale);

struct Factor {
  enum class Kind : uint8_t {
    Plain,        // x
    Exponential,  // exp(scale * x)
    Mask,         // 1 where x == truth, else 0
    Switch,       // the same, but the other factors may be NaN where it is 0. It is alike for all keys
  };

  Kind kind = Kind::Plain;
  Access at;  // x
  int power = 1;
  Scale scale;
  bool truth = true;
  bool masked = false;  // a `where` hides its value from some keys

  // All but the power and `masked`.
  std::string identity() const;
  Factor inverse() const;
  std::vector<NodeId> nodes() const;  // x and the scale's
};

// The simplest masks whose product is that of a bool element.
std::vector<Factor> masks_of(Space& space, const Access& condition, bool truth);

// The terms of a sum, each as the factor that it adds to the sum's exponential.
std::vector<Factor> terms_of(Space& space, const Access& at);

class Factors {
 public:
  // Multiplies them by an element, or by exp(scale * element), to a power. Each is taken apart as far as can
  // be.
  void multiply(Space& space, const Access& at, int power = 1);
  void multiply_by_exp(Space& space, const Access& at, const Scale& scale = {});

  void add(const Factor& factor);
  std::vector<Factor> all() const;
  bool operator==(const Factors& other) const;

 private:
  std::map<std::string, Factor> factors_;  // by identity
};

}  // namespace stoker::lowering
