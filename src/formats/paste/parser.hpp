#pragma once

#include <fmt/core.h>

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <string_view>

#include "model/reports/report.hpp"

// What the parsers of saved output share. Each is offered one line after another, and knows its own by content.
namespace gpusleuth::paste {

struct Line {
  std::string_view text;  // without colours, a carrier's prefix, or blanks at either end
  std::string_view source;
  size_t number = 0;
  size_t indent = 0;
  bool continues = false;  // this parser was the last to recognise a line

  [[nodiscard]] Evidence evidence() const;
};

// What one file gives.
struct ParsedFile {
  Input input;
  std::map<std::string, Facts> hosts;  // "" for lines that name none
  std::optional<double> since;         // events before this are left out
  double now = 0;
  std::map<size_t, std::string> tested_hosts;  // where the unnamed host's collective tests say they ran, by their place
};

// The output of one command on one host, or all of a file that shows no commands.
class Section {
 public:
  Section(ParsedFile& parsed, std::string host, std::string command)
      : file_(parsed), host_(std::move(host)), command_(std::move(command)) {}

  // Records the format as seen. `host` is for a line that names its own.
  Facts& facts(std::string_view format, std::string_view host = {});

  void note(std::string text);

  // `host` is that of all its ranks, or empty.
  void add_collective_test(std::string_view format, CollectiveTest test, std::string_view host);

  [[nodiscard]] const ParsedFile& file() const { return file_; }

  // Empty where no prompt showed it.
  [[nodiscard]] const std::string& command() const { return command_; }
  void set_command(std::string command) { command_ = std::move(command); }

 private:
  ParsedFile& file_;
  std::string host_;
  std::string command_;
};

enum class Claim : uint8_t {
  no,
  loose,  // it could be this format's, and says nothing, unless another parser knows it
  yes,
};

constexpr Claim loose_if(bool condition) { return condition ? Claim::loose : Claim::no; }

class Parser {
 public:
  explicit Parser(Section& section) : section_(section) {}
  virtual ~Parser() = default;

  virtual Claim parse_line(const Line& line) = 0;

  // Offers a line that nobody knows as the rest of this parser's last one, which a terminal wrapped.
  virtual bool extend(std::string_view /*rest*/) { return false; }

  // A shortcut for long logs: takes a line, as it stands in the file, if it plainly goes on in this format.
  virtual bool skim(const Line& /*raw*/) { return false; }

  virtual void finish() {}

 protected:
  Section& section() { return section_; }

 private:
  Section& section_;
};

// A log's line, held back until it is known whether the next one is its rest.
class HeldLine {
 public:
  void hold(std::string_view text, const Line& line);
  bool extend(std::string_view rest);
  void clear() { tight_.clear(); }

  [[nodiscard]] bool empty() const { return tight_.empty(); }
  [[nodiscard]] Line line() const { return {tight_, source_, number_}; }

  // A break may have taken a blank with it. This has one at each, and is empty where nothing was joined.
  [[nodiscard]] const std::string& spaced() const { return spaced_; }

 private:
  std::string tight_;
  std::string spaced_;
  std::string_view source_;
  size_t number_ = 0;
  size_t last_piece_ = 0;
};

// Whether it is of NCCL's or PyTorch's log, in which all ranks tell one story.
bool is_of_job_log(std::string_view text);

using ParserMaker = std::unique_ptr<Parser> (*)(Section&);

std::unique_ptr<Parser> make_kernel_log_parser(Section& section);
std::unique_ptr<Parser> make_nccl_log_parser(Section& section);
std::unique_ptr<Parser> make_nccl_tests_parser(Section& section);
std::unique_ptr<Parser> make_smi_error_parser(Section& section);
std::unique_ptr<Parser> make_smi_table_parser(Section& section);
std::unique_ptr<Parser> make_smi_query_parser(Section& section);
std::unique_ptr<Parser> make_smi_xml_parser(Section& section);
std::unique_ptr<Parser> make_smi_topology_parser(Section& section);
std::unique_ptr<Parser> make_nvlink_parser(Section& section);
std::unique_ptr<Parser> make_rocm_smi_parser(Section& section);
std::unique_ptr<Parser> make_amd_smi_parser(Section& section);
std::unique_ptr<Parser> make_lspci_parser(Section& section);
std::unique_ptr<Parser> make_lspci_tree_parser(Section& section);
std::unique_ptr<Parser> make_dcgmi_diag_parser(Section& section);
std::unique_ptr<Parser> make_scrape_parser(Section& section);
std::unique_ptr<Parser> make_json_parser(Section& section);
std::unique_ptr<Parser> make_copy_test_parser(Section& section);
std::unique_ptr<Parser> make_probe_parser(Section& section);
std::unique_ptr<Parser> make_perftest_parser(Section& section);
std::unique_ptr<Parser> make_rdma_ports_parser(Section& section);
std::unique_ptr<Parser> make_system_parser(Section& section);
std::unique_ptr<Parser> make_pytorch_parser(Section& section);

}  // namespace gpusleuth::paste
