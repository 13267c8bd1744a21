#include "store/database.h"

#include <fmt/core.h>
#include <sqlite3.h>
#include <unistd.h>

#include <cerrno>

namespace stoker {
namespace {

constexpr int kBusyTimeoutMs = 5000;  // a reader's recovery of the write-ahead log locks the file briefly

int bind_value(sqlite3_stmt* statement, int place, int64_t value) {
  return sqlite3_bind_int64(statement, place, value);
}

int bind_value(sqlite3_stmt* statement, int place, double value) {
  return sqlite3_bind_double(statement, place, value);
}

int bind_value(sqlite3_stmt* statement, int place, std::string_view value) {
  // A null pointer would bind NULL rather than empty text.
  return sqlite3_bind_text64(statement, place, value.empty() ? "" : value.data(), value.size(), SQLITE_STATIC,
                             SQLITE_UTF8);
}

// A reader shares files with the writer, and makes them if there is none. Where it cannot, it does without.
std::string reading_uri(const Path& file) {
  const bool is_frozen =
      access(file.parent_path().c_str(), W_OK) != 0 && access((file.string() + "-wal").c_str(), F_OK) != 0;
  std::string uri = "file://";
  for (const unsigned char c : file.string()) uri += c == '/' ? "/" : fmt::format("%{:02X}", c);
  return is_frozen ? uri + "?immutable=1" : uri;
}

}  // namespace

int64_t Row::integer(int column) const { return sqlite3_column_int64(statement_, column); }

double Row::real(int column) const { return sqlite3_column_double(statement_, column); }

std::string Row::text(int column) const {
  const auto* bytes = static_cast<const char*>(sqlite3_column_blob(statement_, column));
  return bytes == nullptr ? std::string() : std::string(bytes, sqlite3_column_bytes(statement_, column));
}

Database::Database(Path path, Access access) : path_(std::move(path)), handle_(nullptr, sqlite3_close) {
  sqlite3* handle = nullptr;
  // An absolute path cannot be taken for a "file:" URI.
  const Path file = std::filesystem::absolute(path_);
  const int status = access == Access::Write
                         ? sqlite3_open(file.c_str(), &handle)
                         : sqlite3_open_v2(reading_uri(file).c_str(), &handle,
                                           SQLITE_OPEN_READONLY | SQLITE_OPEN_URI, nullptr);
  handle_.reset(handle);
  require(status == SQLITE_OK);
  sqlite3_busy_timeout(handle, kBusyTimeoutMs);
}

void Database::run_script(const std::string& sql) {
  const std::scoped_lock lock(mutex_);
  require(sqlite3_exec(handle_.get(), sql.c_str(), nullptr, nullptr, nullptr) == SQLITE_OK);
}

int64_t Database::run(std::string_view sql, const Values& values) {
  int64_t result = 0;
  for_each_row(sql, values, [&](const Row& row) { result = row.integer(0); });
  return result;
}

void Database::transaction(const std::function<void()>& body) {
  const std::scoped_lock lock(mutex_);
  run("BEGIN");
  try {
    body();
    run("COMMIT");
  } catch (...) {
    sqlite3_exec(handle_.get(), "ROLLBACK", nullptr, nullptr, nullptr);
    throw;
  }
}

void Database::for_each_row(std::string_view sql, const Values& values,
                            const std::function<void(const Row&)>& visit) {
  const std::scoped_lock lock(mutex_);
  sqlite3_stmt* prepared = nullptr;
  require(sqlite3_prepare_v2(handle_.get(), sql.data(), static_cast<int>(sql.size()), &prepared, nullptr) ==
          SQLITE_OK);
  const std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)> statement(prepared, sqlite3_finalize);

  int place = 0;
  for (const auto& value : values)
    require(std::visit([&](auto held) { return bind_value(prepared, ++place, held); }, value) == SQLITE_OK);

  int status = sqlite3_step(prepared);
  for (; status == SQLITE_ROW; status = sqlite3_step(prepared)) visit(Row(prepared));
  require(status == SQLITE_DONE);
}

void Database::require(bool ok) const {
  if (ok) return;
  const int code = sqlite3_errcode(handle_.get());
  const int cause = code == SQLITE_IOERR ? sqlite3_system_errno(handle_.get()) : 0;
  if (code == SQLITE_FULL || cause == ENOSPC || cause == EDQUOT)
    throw DiskFullError(fmt::format("cannot write {}: the disk is full", path_.string()));
  throw EnvironmentError(fmt::format("cannot use {}: {}", path_.string(), sqlite3_errmsg(handle_.get())));
}

}  // namespace stoker
