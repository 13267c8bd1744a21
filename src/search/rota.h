#pragma once

#include <cstddef>
#include <map>
#include <optional>

namespace stoker {

// A search's claim on time, from how far its best kernel is from the floor. `best_us` is nothing while it has
// none.
double need_of(std::optional<double> best_us, double floor_us);

// Whose turn it is, among searches that share the cards. Each gets turns in proportion to its need.
class Rota {
 public:
  // A newcomer is next, but has no claim on the time before it came.
  void join(size_t search);
  void leave(size_t search) { positions_.erase(search); }
  bool is_empty() const { return positions_.empty(); }

  size_t next() const;
  void charge(size_t search, double seconds, double need);

 private:
  std::map<size_t, double> positions_;  // the seconds that each has had, over its need
};

// How long one turn should be, of that many searches in that time.
double turn_seconds(double seconds_allowed, size_t searches);

}  // namespace stoker
