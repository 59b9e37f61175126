#pragma once

// The cells of a CSV, as programs and spreadsheets of any locale write them.

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace gpusleuth::series {

using Cells = std::vector<std::string_view>;

// Trimmed and without their quotes; doubled quotes inside them stay. A blank as the separator stands for two or more,
// which is what becomes of tabs.
void split_cells(std::string_view line, char separator, Cells& cells);

// A reading's cell without its unit; empty if it does not start with a digit.
std::string_view without_unit(std::string_view cell);

// Reads one file's numbers. Whether "1.234" is a thousand or one is told by how its other numbers are written.
class CellNumbers {
 public:
  explicit CellNumbers(char separator = ',') : separator_(separator) {}

  // For the first rows, before any is read.
  void study(std::string_view cell);

  // kUnknown for what is no number.
  double read(std::string_view cell);

  // Names a cell that nothing decided; empty if there was none.
  [[nodiscard]] std::string note() const;

 private:
  double read_marked(std::string_view cell);
  bool is_decimal(char mark, std::string_view cell);

  char separator_;
  bool has_decimal_points_ = false;
  bool has_decimal_commas_ = false;
  std::string doubtful_;
};

}  // namespace gpusleuth::series
