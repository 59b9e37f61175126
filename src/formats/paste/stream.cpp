#include "formats/paste/stream.hpp"

#include <algorithm>
#include <array>

#include "base/strings/secrets.hpp"
#include "base/text.hpp"
#include "formats/paste/host/setup_messages.hpp"
#include "formats/paste/host/usage_tables.hpp"
#include "formats/paste/network/ras_output.hpp"
#include "formats/paste/stack_lines_parser.hpp"
#include "formats/serving/server_output.hpp"

namespace gpusleuth::paste {
namespace {

// The first to recognise a line gets it.
constexpr auto kParsers = std::to_array<ParserMaker>({
    make_server_log_parser, make_server_scrape_parser, make_stack_lines_parser,
    make_scrape_parser,     make_kernel_log_parser,    make_ras_parser,
    make_nccl_tests_parser, make_nccl_log_parser,      make_json_parser,
    make_smi_xml_parser,    make_smi_error_parser,     make_dcgmi_diag_parser,
    make_amd_smi_parser,    make_smi_table_parser,     make_nvlink_parser,
    make_rocm_smi_parser,   make_smi_topology_parser,  make_lspci_parser,
    make_lspci_tree_parser, make_copy_test_parser,     make_perftest_parser,
    make_rdma_ports_parser, make_smi_query_parser,     make_pytorch_parser,
    make_probe_parser,      make_system_parser,        make_gpustat_parser,
    make_top_parser,        make_free_parser,          make_kubernetes_node_parser,
    make_slurm_node_parser,
});

}  // namespace

bool is_torn_row(std::string_view text) {
  return !text.empty() && text[0] >= '0' && text[0] <= '9' && contains(text, "NCCL ") &&
         parse_number<uint64_t>(consume_word(text)) && parse_number<uint64_t>(consume_word(text));
}

Stream::Stream(ParsedFile& parsed, std::string host, std::string command)
    : section_(parsed, std::move(host), std::move(command)) {}

bool Stream::parse_line(const Line& line) {
  constexpr size_t kNarrowestWrap = 60;
  // The log's parser would keep it from the table's.
  if (is_torn_row(line.text)) {
    active_ = nullptr;
  }
  Claim claim = offer(line);
  if (claim == Claim::no && active_ != nullptr && active_->extend(line.text)) {
    claim = Claim::loose;
  } else if (claim != Claim::yes && unfinished_.size() >= kNarrowestWrap) {
    // A terminal may have wrapped the line before, at a blank or inside a word.
    for (const std::string_view glue : {"", " "}) {
      const std::string joined = mask_secrets(fmt::format("{}{}{}", unfinished_, glue, line.text));
      if (claim == Claim::yes || offer({joined, line.source, line.number - 1}) == Claim::yes) {
        claim = Claim::yes;
      }
    }
  }
  unfinished_ = claim == Claim::yes ? "" : line.text;
  return claim != Claim::no;
}

void Stream::finish() {
  for (const auto& parser : parsers_) {
    parser->finish();
  }
}

void Stream::restart(std::string command) {
  finish();
  parsers_.clear();
  active_ = nullptr;
  unfinished_.clear();
  section_.set_command(std::move(command));
}

Claim Stream::offer(Line line) {
  if (parsers_.empty()) {
    std::ranges::transform(kParsers, std::back_inserter(parsers_), [&](ParserMaker make) { return make(section_); });
  }
  line.continues = true;
  Claim claim = active_ != nullptr ? active_->parse_line(line) : Claim::no;
  line.continues = false;
  for (auto parser = parsers_.begin(); parser != parsers_.end() && claim != Claim::yes; ++parser) {
    if (const Claim other = parser->get() == active_ ? Claim::no : (*parser)->parse_line(line); other > claim) {
      claim = other;
      if (other == Claim::yes) {
        active_ = parser->get();
      }
    }
  }
  // Such a line can stand in the output of any tool.
  if (read_setup_message(section_, line)) {
    return Claim::yes;
  }
  return claim;
}

}  // namespace gpusleuth::paste
