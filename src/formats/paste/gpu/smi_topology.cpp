// nvidia-smi topo -m, -mp and -p2p.

#include <algorithm>

#include "base/strings/pattern.hpp"
#include "formats/paste/parser_factories.hpp"

namespace gpusleuth::paste {
namespace {

bool is_access(std::string_view cell) { return is_one_of(cell, "OK CNS GNS TNS NS DR U"); }

bool is_cell(std::string_view cell) {
  return is_one_of(cell, "X SYS SOC NODE PHB PXB PIX C2C") || is_access(cell) ||
         (cell.starts_with("NV") && parse_number<unsigned>(cell.substr(2)));
}

class SmiTopologyParser final : public Parser {
 public:
  using Parser::Parser;

  Recognition parse_line(const Line& line) override {
    static const Pattern nic_name(R"(^(NIC\d+): (\S+)$)");
    static const Pattern legend(R"(^(?:(?:NIC )?Legend:|[A-Z#]+ += .*)$)");
    if (!line.continues && !line.text.starts_with("GPU")) {
      return Recognition::none;
    }
    const std::vector<std::string_view> words = split_words(line.text);
    if (read_row(words, line) || read_header(words)) {
      return Recognition::certain;
    }
    if (const Match nic = nic_name.find(line.text)) {
      std::ranges::replace(matrix_.columns, nic.text(1), nic.text(2));
      for (Matrix::Row& row : matrix_.rows) {
        if (row.name == nic[1]) {
          row.name = nic.text(2);
        }
      }
      return Recognition::certain;
    }
    return possible_if(line.continues && legend.find(line.text));
  }

  void finish() override {
    Matrix matrix = std::exchange(matrix_, {});
    if (matrix.rows.empty()) {
      return;
    }
    const bool access = std::ranges::any_of(matrix.rows.front().cells, is_access);
    Facts& facts = section().facts(access ? "nvidia-smi-topo-p2p" : "nvidia-smi-topo");
    const std::string& command = section().command();
    const auto has_nvlink = [](const Matrix::Row& row) {
      return std::ranges::any_of(row.cells, [](const std::string& cell) { return cell.starts_with("NV"); });
    };
    if (access) {
      // Healthy boards can lack atomics, and P2P over PCIe, so those two matrices are not judged.
      if (!contains(command, "-p2p a") && !contains(command, "-p2p p")) {
        facts.peer_access = std::move(matrix);
      }
    } else if (!facts.topology || std::ranges::none_of(facts.topology->rows, has_nvlink) ||
               std::ranges::any_of(matrix.rows, has_nvlink)) {
      // -mp leaves NVLink out, and must not replace -m.
      facts.topology = std::move(matrix);
    }
  }

 private:
  bool read_header(const std::vector<std::string_view>& words) {
    if (words[0] != "GPU0" || words.size() < 2 || words[1].find_first_of(":.") != std::string_view::npos ||
        !(words[1] == "GPU1" || words[1] == "CPU" || words[1] == "NIC0" || contains(words[1], "_"))) {
      return false;
    }
    finish();
    matrix_.columns.assign(words.begin(), std::ranges::find(words, "CPU"));
    return true;
  }

  bool read_row(const std::vector<std::string_view>& words, const Line& line) {
    constexpr size_t kMostRows = 512;
    const auto end = std::find_if_not(words.begin() + 1, words.end(), is_cell);
    if (std::count(words.begin(), end, "X") != 1 || matrix_.rows.size() >= kMostRows) {
      return false;
    }
    Matrix::Row row{std::string(words[0]), {words.begin() + 1, end}, "", line.evidence()};
    if (row.cells.size() < matrix_.columns.size()) {
      return false;
    }
    // The CPU affinity and the NUMA node follow the cells.
    if (words.end() - end >= 2 && parse_number<unsigned>(end[1])) {
      row.numa_node = end[1];
    }
    matrix_.rows.push_back(std::move(row));
    return true;
  }

  Matrix matrix_;
};

}  // namespace

std::unique_ptr<Parser> make_smi_topology_parser(OutputSection& section) {
  return std::make_unique<SmiTopologyParser>(section);
}

}  // namespace gpusleuth::paste
