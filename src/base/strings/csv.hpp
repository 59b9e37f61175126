#pragma once

#include <string>
#include <string_view>

namespace gpusleuth {

// Returns a text as one cell of a CSV: printable, and quoted where it needs to be. Where a spreadsheet would take the
// text for a formula, it gets an apostrophe in front. text_of_cell() undoes both.
std::string csv_cell(std::string_view text);

// The same, appended to `out`. A plain name needs no allocation.
void append_csv_cell(std::string& out, std::string_view text);

}  // namespace gpusleuth
