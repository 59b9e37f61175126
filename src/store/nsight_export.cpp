#include "store/nsight_export.hpp"

#include <algorithm>
#include <set>

#include "base/text.hpp"
#include "store/database.hpp"

namespace gpusleuth {
namespace {

using Kind = ProfileName::Kind;
using Row = Database::Row;

constexpr size_t kRowsBetweenReports = 4096;
constexpr std::string_view kEventTables =
    "CUPTI_ACTIVITY_KIND_KERNEL CUPTI_ACTIVITY_KIND_GRAPH_TRACE CUPTI_ACTIVITY_KIND_MEMSET CUPTI_ACTIVITY_KIND_MEMCPY "
    "CUPTI_ACTIVITY_KIND_RUNTIME NVTX_EVENTS";

// The low 24 bits of a global id are the thread's, and the next 24 the process's.
uint32_t process_of(int64_t global_id) { return static_cast<uint32_t>(static_cast<uint64_t>(global_id) >> 24U); }

// The numbers are those of the tables ENUM_CUDA_MEMCPY_OPER and ENUM_CUDA_MEM_KIND.
GpuActivity::Kind kind_of_copy(int64_t operation, int64_t source_memory, int64_t target_memory) {
  constexpr std::array<int64_t, 6> kWithHost{1, 2, 3, 4, 11, 12};
  constexpr int64_t kPageable = 0;
  if (std::ranges::count(kWithHost, operation) == 0) {
    return GpuActivity::Kind::device_copy;
  }
  if (source_memory == kPageable || target_memory == kPageable) {
    return GpuActivity::Kind::pageable_copy;
  }
  return GpuActivity::Kind::host_copy;
}

class ExportReader {
 public:
  ExportReader(Database& database, std::string source, std::function<void(double)> on_progress)
      : database_(database), builder_(std::move(source)), on_progress_(std::move(on_progress)) {}

  Result<ParsedProfile> read() && {
    if (const Status listed = list_tables(); !listed) {
      // Only with this setting does SQLite read a file that is shorter than its header says. We write nothing.
      if (!database_.run("PRAGMA writable_schema = ON", {}, [](Row /*row*/) {}) || !list_tables()) {
        return fail("this export of Nsight Systems cannot be read; export it again. It is {}", listed.error().message);
      }
      builder_.note_loss("it is cut off or damaged, and only what can be read of it counts");
    }
    count_rows();
    read_gpu_work();
    read_gpu_calls();
    if (builder_.is_empty() && !builder_.profile().is_partial) {
      return fail("this export of Nsight Systems has no events of CUDA; record with nsys profile --trace=cuda,nvtx");
    }
    read_ranges();
    // This only refines the advice, and older exports lack its columns.
    (void)database_.run("SELECT cuDevice, name, smCount, computeMajor FROM TARGET_INFO_GPU", {}, [&](Row row) {
      builder_.describe_gpu(static_cast<unsigned>(row.number(0)), row.bytes(1), static_cast<unsigned>(row.number(2)),
                            static_cast<unsigned>(row.number(3)));
    });
    return std::move(builder_).finish();
  }

 private:
  Status list_tables() {
    return database_.run("SELECT name FROM sqlite_master WHERE type = 'table'", {},
                         [&](Row row) { tables_.emplace(row.bytes(0)); });
  }

  void count_rows() {
    for (const std::string& table : tables_) {
      if (is_one_of(table, kEventTables)) {
        (void)database_.run(fmt::format("SELECT max(rowid) FROM {}", table).c_str(), {},
                            [&](Row row) { rows_ += static_cast<double>(row.number(0)); });
      }
    }
  }

  // A table exists only if it has rows. It is called t in `columns` and `rest`.
  void read_table(const std::string& table, std::string_view columns, std::string_view rest,
                  const std::function<void(Row)>& read_row) {
    if (!tables_.contains(table) || builder_.is_full()) {
      return;
    }
    // The LIMIT is for rows with impossible times, which never fill the builder.
    const std::string query = fmt::format("SELECT t.start, t.end, {} FROM {} t {} LIMIT {}", columns, table, rest,
                                          ProfileBuilder::kMostEvents);
    const Status status = database_.run_while(query.c_str(), {}, [&](Row row) {
      read_row(row);
      if (++rows_read_ % kRowsBetweenReports == 0 && on_progress_ && rows_ > 0) {
        on_progress_(std::min(static_cast<double>(rows_read_) / rows_, 1.0));
      }
      return !builder_.is_full();
    });
    if (!status) {
      builder_.note_loss(fmt::format("its table {} cannot be read to its end: {}", table, status.error().message));
    }
  }

  // The columns 2 to 4 are the device, the process and the correlation.
  void add_activity(Row row, GpuActivity::Kind kind, std::string_view name, const Dimensions& grid = {},
                    const Dimensions& block = {}) {
    builder_.add(static_cast<unsigned>(row.number(2)),
                 {row.number(0), row.number(1), builder_.name(Kind::gpu_work, name), process_of(row.number(3)),
                  static_cast<uint32_t>(row.number(4)), count_blocks(grid), kind, count_threads(block)});
  }

  void read_gpu_work() {
    const std::string common = "deviceId, globalPid, correlationId";
    read_table("CUPTI_ACTIVITY_KIND_KERNEL", common + ", value, gridX, gridY, gridZ, blockX, blockY, blockZ",
               "LEFT JOIN StringIds s ON s.id = demangledName", [&](Row row) {
                 const auto size = [&](int column) { return static_cast<double>(row.number(column)); };
                 add_activity(row, GpuActivity::Kind::kernel, row.bytes(5), {size(6), size(7), size(8)},
                              {size(9), size(10), size(11)});
               });
    // By default a CUDA graph is traced as a whole, without its kernels.
    read_table("CUPTI_ACTIVITY_KIND_GRAPH_TRACE", common, "",
               [&](Row row) { add_activity(row, GpuActivity::Kind::kernel, "CUDA graph"); });
    read_table("CUPTI_ACTIVITY_KIND_MEMSET", common, "",
               [&](Row row) { add_activity(row, GpuActivity::Kind::memset, "Memset"); });
    read_table(
        "CUPTI_ACTIVITY_KIND_MEMCPY", common + ", copyKind, ifnull(srcKind, -1), ifnull(dstKind, -1)", "",
        [&](Row row) { add_activity(row, kind_of_copy(row.number(5), row.number(6), row.number(7)), "Memcpy"); });
  }

  // Column 2 is the thread.
  void add_span(Row row, Kind kind, std::string_view name, uint32_t correlation = 0) {
    builder_.add(process_of(row.number(2)), static_cast<uint64_t>(row.number(2)),
                 {row.number(0), row.number(1), builder_.name(kind, name), correlation});
  }

  void read_gpu_calls() {
    read_table("CUPTI_ACTIVITY_KIND_RUNTIME", "globalTid, value, correlationId",
               "LEFT JOIN StringIds s ON s.id = nameId",
               [&](Row row) { add_span(row, Kind::gpu_call, row.bytes(3), static_cast<uint32_t>(row.number(4))); });
  }

  // 59 is the type of a range that was pushed and popped, and so nests on its thread.
  void read_ranges() {
    read_table("NVTX_EVENTS", "globalTid, ifnull(t.text, value)",
               "LEFT JOIN StringIds s ON s.id = textId WHERE eventType = 59 AND t.end NOT NULL AND t.start >= 0",
               [&](Row row) {
                 // PyTorch's emit_nvtx appends numbers to each operation's name.
                 const std::string_view name = cut(cut(row.bytes(3), ", op_id = ").first, ", seq = ").first;
                 const bool is_operation = name.starts_with("aten::") || name.starts_with("autograd::");
                 const Kind kind = is_operation ? Kind::operation : Kind::annotation;
                 add_span(row, kind, name);
               });
  }

  Database& database_;
  ProfileBuilder builder_;
  std::function<void(double)> on_progress_;
  std::set<std::string> tables_;
  double rows_ = 0;  // of all tables of events
  size_t rows_read_ = 0;
};

}  // namespace

bool starts_like_nsight_export(std::string_view start) {
  // Our own recordings have an application id.
  constexpr size_t kApplicationId = 68;
  return start.starts_with("SQLite format 3") && start.size() > kApplicationId && start[kApplicationId] == '\0' &&
         contains_any(start, "StringIds|CUPTI_ACTIVITY_KIND_|TARGET_INFO_|ENUM_NSYS_");
}

bool starts_like_nsight_report(std::string_view start) { return start.starts_with("NVIDIA Tegra Profiler Report"); }

Result<ParsedProfile> read_nsight_export(const std::string& path, std::string source,
                                         const std::function<void(double)>& on_progress) {
  Result<Database> database = Database::open(path, 1s);
  if (!database) {
    return fail(database.error());
  }
  return ExportReader(*database, std::move(source), on_progress).read();
}

}  // namespace gpusleuth
