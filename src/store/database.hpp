#pragma once

#include <cstdint>
#include <functional>
#include <initializer_list>
#include <memory>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "base/clock.hpp"
#include "base/error.hpp"

struct sqlite3;
struct sqlite3_stmt;

namespace gpusleuth {

// Makes an error that lies in a file's content, not in the disk or in permissions. is_damage() recognises it.
[[nodiscard]] Failure fail_damaged(std::string_view how);
bool is_damage(const Error& error);

// A connection to an SQLite file, for one thread at a time. Its errors do not name the file. Their code is ENOSPC for a
// full disk, EROFS for a read-only file, and that of fail_damaged() for bad content.
class Database {
 public:
  struct Blob {
    std::string_view bytes;
  };
  // The values for a statement's question marks, in order.
  using Arguments = std::initializer_list<std::variant<int64_t, std::string_view, Blob>>;

  // One row of a result. It, and the views that it returns, are valid only during the callback. Columns count from 0,
  // and NULL reads as 0 or "".
  struct Row {
    sqlite3_stmt* statement;

    [[nodiscard]] int64_t number(int column) const;
    [[nodiscard]] std::string_view bytes(int column) const;
  };

  // Opens an existing file, without locking or changing it yet. Later calls wait up to `lock_timeout` for other
  // connections' locks.
  static Result<Database> open(const std::string& path, Duration lock_timeout);

  // Returns the file's first bytes as they are on disk. Do not open the file yourself for that: closing it again would
  // drop every lock that this process has on it.
  Result<std::string> start(size_t size);

  // Whether the path now leads to another file, or to none.
  bool has_moved();

  // Runs any number of statements that have no arguments, and ignores their rows.
  Status script(const char* statements);

  // Runs one statement, and calls `on_row` for each row of its result.
  Status run(const char* statement, Arguments arguments, const std::function<void(Row)>& on_row = {});

  // The same, but it stops, with success, when `on_row` returns false.
  Status run_while(const char* statement, Arguments arguments, const std::function<bool(Row)>& on_row);

  // Runs one statement, and returns the first column of its last row, or 0 if there is none.
  Result<int64_t> number(const char* statement);

 private:
  struct Close {
    void operator()(sqlite3* connection) const;
    void operator()(sqlite3_stmt* statement) const;
  };

  Status step_through(sqlite3_stmt* statement, Arguments arguments, const std::function<bool(Row)>& on_row);
  Failure failure();

  std::unique_ptr<sqlite3, Close> connection_;
  // The latest few, oldest first. They are kept prepared, since a reader runs the same ones for every chunk.
  std::vector<std::unique_ptr<sqlite3_stmt, Close>> recent_statements_;
};

}  // namespace gpusleuth
