#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "base/error.h"
#include "base/files.h"

struct sqlite3;
struct sqlite3_stmt;

namespace stoker {

class DiskFullError : public EnvironmentError {
 public:
  using EnvironmentError::EnvironmentError;
};

// One row of a query's result. NULL reads as 0 or as empty text.
class Row {
 public:
  explicit Row(sqlite3_stmt* statement) : statement_(statement) {}

  int64_t integer(int column) const;
  double real(int column) const;
  std::string text(int column) const;

 private:
  sqlite3_stmt* statement_;
};

// A SQLite file. Any thread may call. Every failure is an EnvironmentError that names the file.
class Database {
 public:
  using Values = std::vector<std::variant<int64_t, double, std::string_view>>;

  enum class Access : uint8_t { Write, Read };

  explicit Database(Path path, Access access = Access::Write);

  // Several statements, with no parameters.
  void run_script(const std::string& sql);

  // One statement, with `values` bound to its question marks. Gives the first column of its last row, or 0.
  int64_t run(std::string_view sql, const Values& values = {});

  // One statement; `read` turns each row into an element.
  template <class Read>
  auto select(std::string_view sql, const Values& values, Read read) {
    std::vector<decltype(read(std::declval<Row>()))> rows;
    for_each_row(sql, values, [&](const Row& row) { rows.push_back(read(row)); });
    return rows;
  }

  // Either all that `body` writes is kept, or none of it.
  void transaction(const std::function<void()>& body);

 private:
  void for_each_row(std::string_view sql, const Values& values, const std::function<void(const Row&)>& visit);
  void require(bool ok) const;

  Path path_;
  std::unique_ptr<sqlite3, int (*)(sqlite3*)> handle_;
  std::recursive_mutex mutex_;
};

}  // namespace stoker
