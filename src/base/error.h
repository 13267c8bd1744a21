#pragma once

#include <stdexcept>

namespace stoker {

// The user's input is at fault (exit 2). Where there is a place, the message starts "file:line: ".
class UserError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// The machine lacks something, or a service failed (exit 3). The message names the cure.
class EnvironmentError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// A bug in stoker (exit 3).
class InternalError : public std::logic_error {
 public:
  using std::logic_error::logic_error;
};

}  // namespace stoker
