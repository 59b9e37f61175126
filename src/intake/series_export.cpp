#include "intake/series_export.hpp"

#include <cerrno>
#include <cstdio>

#include "base/strings/csv.hpp"
#include "formats/series/tables/table_layout.hpp"

namespace gpusleuth {
namespace {

std::string header_of(const ExportColumns& columns) {
  std::string header = "timestamp,host,gpu,disk,model,workload";
  for (const Signal signal : columns.signals) {
    header += fmt::format(",{}", info(signal).name);
  }
  for (const std::string& key : columns.traits) {
    header += "," + csv_cell(series::heading_of_trait(key));
  }
  if (!columns.time_base.empty()) {
    header += ",time_base";
  }
  return header + "\n";
}

using OutputFile = std::unique_ptr<FILE, int (*)(FILE*)>;

OutputFile open_output(const std::string& path) {
  if (path == "-") {
    return {stdout, std::fflush};
  }
  return {std::fopen(path.c_str(), "wxe"), std::fclose};
}

class RowFormatter {
 public:
  explicit RowFormatter(const ExportColumns& columns) : columns_(columns) {}

  // The row lasts until the next call.
  const std::string& of(const Point& point) {
    if (point.time != std::exchange(time_, point.time)) {
      time_text_ = fmt::format("{:.3f}", point.time);
    }
    const Entity& entity = *point.entity;
    row_ = time_text_;
    add_text(entity.host);
    for (const EntityKind column : {EntityKind::gpu, EntityKind::disk}) {
      row_ += ',';
      if (entity.kind == column) {
        append_csv_cell(row_, entity.name);
      }
    }
    add_text(entity.model);
    add_text(entity.workload);
    for (const Signal signal : columns_.signals) {
      row_ += ',';
      if (point.values.has(signal)) {
        fmt::format_to(std::back_inserter(row_), "{}", point.values[signal]);
      }
    }
    for (const std::string& key : columns_.traits) {
      add_text(entity.trait(key));
    }
    if (!columns_.time_base.empty()) {
      add_text(columns_.time_base);
    }
    return row_ += '\n';
  }

 private:
  void add_text(std::string_view text) {
    row_ += ',';
    append_csv_cell(row_, text);
  }

  const ExportColumns& columns_;
  double time_ = kUnknown;
  std::string time_text_;
  std::string row_;
};

}  // namespace

Result<ExportColumns> find_export_columns(SeriesInputs& inputs) {
  ExportColumns columns;
  Values seen;
  const PointSink note = [&](const Point& point) {
    seen.fill_from(point.values);
    for (const auto& [key, text] : point.entity->traits) {
      columns.traits.insert(key);
    }
  };
  return inputs.play([] {}, note).map([&] {
    for (const SignalInfo& about : kSignals) {
      if (seen.has(about.signal)) {
        columns.signals.push_back(about.signal);
      }
    }
    if (!inputs.is_timed()) {
      columns.time_base = "counted";
    } else if (!inputs.is_dated()) {
      columns.time_base = "relative";
    }
    return std::move(columns);
  });
}

Status export_table(SeriesInputs& inputs, const ExportColumns& columns, const std::string& path) {
  const OutputFile file = open_output(path);
  if (!file) {
    return fail_system(path, errno);
  }
  const auto write = [&](const std::string& line) { (void)std::fputs(line.c_str(), file.get()); };
  RowFormatter rows(columns);
  Status status = inputs.play([&] { write(header_of(columns)); }, [&](const Point& point) { write(rows.of(point)); });
  if ((std::fflush(file.get()) == 0 && std::ferror(file.get()) == 0) || errno == EPIPE) {
    return status;
  }
  return fail_system(path, errno);
}

}  // namespace gpusleuth
