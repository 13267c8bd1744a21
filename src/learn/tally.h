#pragma once

#include "learn/sketch.h"

namespace stoker::learn {

// What the first thread of a kernel does at one setting, as far as its sketch tells.
struct Tally {
  Costs run;
  double useful_operations = 0;  // without the idle part of each loop's last round
  double code_operations = 0;    // each once, or as often as it is unrolled
  double widest_load = 0;
  double array_bytes = 0;  // the most that are in scope together
  double shared_bytes = 0;
  bool guesses_rounds = false;

  // Of the outermost loops that are not unrolled.
  double loops = 0;
  double rounds = 0;

  // Of the one among them that does the most. A kernel with none is one round.
  double main_rounds = 1;  // the last may be a fraction
  double main_operations = 0;
  double main_loaded_bytes = 0;
};

Tally tally_of(const Sketch& sketch, const Setting& setting);

}  // namespace stoker::learn
