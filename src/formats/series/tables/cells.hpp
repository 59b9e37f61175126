#pragma once

// The numbers in a table's cells, as programs and spreadsheets of any locale write them.

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "formats/text/csv_row.hpp"

namespace gpusleuth::series {

// The cells of one row, as split_cells() gives them.
using Cells = std::vector<std::string_view>;

// Returns "250.5" for "250.5 W", and "" if the cell does not start with a digit.
std::string_view without_unit(std::string_view cell);

// Reads the numbers of one file. It decides whether "1.234" is about one or about a thousand by how the file's other
// numbers are written, or else by its separator.
class CellNumbers {
 public:
  explicit CellNumbers(char separator = ',') : separator_(separator) {}

  // Call it for the cells of the first rows, before any read().
  void study(std::string_view cell);

  // Returns kUnknown for a cell that is not a number.
  double read(std::string_view cell);

  // A note for the report that quotes a cell whose meaning had to be guessed, or "" if there was none.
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
