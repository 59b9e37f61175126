#include "store/database.hpp"

#include <sqlite3.h>
#include <sys/stat.h>

#include <algorithm>
#include <cerrno>
#include <chrono>

namespace gpusleuth {
namespace {

constexpr int kLargestRow = 16 << 20;
constexpr size_t kMostKeptStatements = 2;

struct Binder {
  sqlite3_stmt* statement;
  int index;

  int operator()(int64_t number) const { return sqlite3_bind_int64(statement, index, number); }
  int operator()(std::string_view text) const {
    if (text.empty()) {
      text = "";  // a null pointer would bind NULL
    }
    return sqlite3_bind_text64(statement, index, text.data(), text.size(), SQLITE_STATIC, SQLITE_UTF8);
  }
  int operator()(Database::Blob blob) const {
    return sqlite3_bind_blob64(statement, index, blob.bytes.data(), blob.bytes.size(), SQLITE_STATIC);
  }
};

}  // namespace

Failure fail_damaged(std::string_view how) { return fail(Error{fmt::format("damaged: {}", how), EBADMSG}); }

bool is_damage(const Error& error) { return error.code == EBADMSG; }

int64_t Database::Row::number(int column) const { return sqlite3_column_int64(statement, column); }

std::string_view Database::Row::bytes(int column) const {
  const auto* const data = static_cast<const char*>(sqlite3_column_blob(statement, column));
  return {data, static_cast<size_t>(sqlite3_column_bytes(statement, column))};
}

void Database::Close::operator()(sqlite3* connection) const { sqlite3_close_v2(connection); }

void Database::Close::operator()(sqlite3_stmt* statement) const { sqlite3_finalize(statement); }

Result<Database> Database::open(const std::string& path, Duration lock_timeout) {
  struct stat about{};
  if (stat(path.c_str(), &about) != 0) {
    return fail_system("cannot open", errno);
  }
  if (!S_ISREG(about.st_mode)) {
    return fail("not a regular file");
  }
  // SQLite gives names such as ":memory:" and "file:x" a meaning of their own.
  std::string plain = path;
  if (!plain.starts_with('/')) {
    plain.insert(0, "./");
  }
  sqlite3* connection = nullptr;
  // Readers ask for write access too, since they need it to roll back what a killed writer left. If the file is
  // write-protected, SQLite opens it read-only.
  const int code = sqlite3_open_v2(plain.c_str(), &connection, SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX, nullptr);
  Database database;
  database.connection_.reset(connection);
  if (code != SQLITE_OK) {
    return database.failure();
  }
  sqlite3_busy_timeout(connection, static_cast<int>(lock_timeout / 1ms));
  // The file may come from anywhere: it gets to run no SQL of its own.
  sqlite3_db_config(connection, SQLITE_DBCONFIG_ENABLE_VIEW, 0, nullptr);
  sqlite3_db_config(connection, SQLITE_DBCONFIG_ENABLE_TRIGGER, 0, nullptr);
  sqlite3_limit(connection, SQLITE_LIMIT_LENGTH, kLargestRow);
  return database;
}

Result<std::string> Database::start(size_t size) {
  sqlite3_file* file = nullptr;
  sqlite3_int64 length = 0;
  sqlite3_file_control(connection_.get(), "main", SQLITE_FCNTL_FILE_POINTER, static_cast<void*>(&file));
  if (file == nullptr || file->pMethods == nullptr || file->pMethods->xFileSize(file, &length) != SQLITE_OK) {
    return fail("cannot read its size");
  }
  std::string bytes(std::min(size, static_cast<size_t>(length)), '\0');
  if (!bytes.empty() && file->pMethods->xRead(file, bytes.data(), static_cast<int>(bytes.size()), 0) != SQLITE_OK) {
    return fail("cannot read its header");
  }
  return bytes;
}

bool Database::has_moved() {
  int moved = 0;
  sqlite3_file_control(connection_.get(), "main", SQLITE_FCNTL_HAS_MOVED, &moved);
  return moved != 0;
}

Status Database::script(const char* statements) {
  if (sqlite3_exec(connection_.get(), statements, nullptr, nullptr, nullptr) == SQLITE_OK) {
    return Status();
  }
  return failure();
}

Status Database::run(const char* statement, Arguments arguments, const std::function<void(Row)>& on_row) {
  return run_while(statement, arguments, [&](Row row) {
    if (on_row) {
      on_row(row);
    }
    return true;
  });
}

Status Database::run_while(const char* statement, Arguments arguments, const std::function<bool(Row)>& on_row) {
  // It is moved out while it runs, since `on_row` may run other statements.
  std::unique_ptr<sqlite3_stmt, Close> prepared;
  const auto kept = std::ranges::find_if(
      recent_statements_, [&](const auto& one) { return std::string_view(sqlite3_sql(one.get())) == statement; });
  if (kept != recent_statements_.end()) {
    prepared = std::move(*kept);
    recent_statements_.erase(kept);
  } else {
    sqlite3_stmt* fresh = nullptr;
    if (sqlite3_prepare_v2(connection_.get(), statement, -1, &fresh, nullptr) != SQLITE_OK) {
      return failure();
    }
    prepared.reset(fresh);
  }
  Status status = step_through(prepared.get(), arguments, on_row);
  if (status) {
    sqlite3_reset(prepared.get());  // this releases its lock on the file
    sqlite3_clear_bindings(prepared.get());
    recent_statements_.push_back(std::move(prepared));
    if (recent_statements_.size() > kMostKeptStatements) {
      recent_statements_.erase(recent_statements_.begin());
    }
  }
  return status;
}

Status Database::step_through(sqlite3_stmt* statement, Arguments arguments, const std::function<bool(Row)>& on_row) {
  for (int index = 0; const auto& argument : arguments) {
    if (std::visit(Binder{statement, ++index}, argument) != SQLITE_OK) {
      return failure();
    }
  }
  int code = sqlite3_step(statement);
  for (; code == SQLITE_ROW; code = sqlite3_step(statement)) {
    if (!on_row(Row{statement})) {
      return {};
    }
  }
  if (code == SQLITE_DONE) {
    return {};
  }
  return failure();
}

Result<int64_t> Database::number(const char* statement) {
  int64_t found = 0;
  return run(statement, {}, [&](Row row) { found = row.number(0); }).map([&] { return found; });
}

Failure Database::failure() {
  sqlite3* const connection = connection_.get();
  switch (sqlite3_extended_errcode(connection)) {
    case SQLITE_READONLY_DBMOVED:
      return fail("the file was moved or deleted");
    case SQLITE_READONLY_ROLLBACK:
      return fail("its writer was interrupted; it must be opened once by a user who may write to it");
    default:
      break;
  }
  int cause = 0;
  switch (sqlite3_errcode(connection)) {
    case SQLITE_CORRUPT:
    case SQLITE_NOTADB:
    case SQLITE_ERROR:  // the statements are fixed, so it is the tables that are wrong
      return fail_damaged(sqlite3_errmsg(connection));
    case SQLITE_FULL:
      return fail(Error{"the disk is full", ENOSPC});
    case SQLITE_READONLY:
      return fail(Error{"the file or its folder is read-only", EROFS});
    case SQLITE_IOERR:
    case SQLITE_CANTOPEN:
      // After a failed commit, only the file remembers why.
      cause = sqlite3_system_errno(connection);
      if (cause == 0 && sqlite3_errcode(connection) == SQLITE_IOERR) {
        sqlite3_file_control(connection, "main", SQLITE_FCNTL_LAST_ERRNO, &cause);
      }
      break;
    default:
      break;
  }
  if (cause != 0) {
    return fail_system(sqlite3_errmsg(connection), cause);
  }
  return fail("{}", sqlite3_errmsg(connection));
}

}  // namespace gpusleuth
