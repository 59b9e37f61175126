#include "formats/paste/section_reader.hpp"

#include <algorithm>
#include <array>

#include "base/strings/secrets.hpp"
#include "base/text.hpp"
#include "formats/paste/host/setup_messages.hpp"
#include "formats/paste/parser_factories.hpp"

namespace gpusleuth::paste {
namespace {

// The first parser that recognises a line with certainty gets it.
constexpr auto kParsers = std::to_array<ParserFactory>({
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
  return !text.empty() && is_digit(text[0]) && contains(text, "NCCL ") && parse_number<uint64_t>(consume_word(text)) &&
         parse_number<uint64_t>(consume_word(text));
}

SectionReader::SectionReader(ParsedFile& parsed, std::string host, std::string command)
    : section_(parsed, std::move(host), std::move(command)) {}

bool SectionReader::parse_line(const Line& line) {
  // If the parser of NCCL's log were asked first, the parser of nccl-tests would never see the row.
  if (is_torn_row(line.text)) {
    active_ = nullptr;
  }
  Recognition recognition = offer(line);
  if (recognition == Recognition::none && active_ != nullptr && active_->extend(line.text)) {
    recognition = Recognition::possible;
  } else if (recognition != Recognition::certain && offer_as_wrapped_rest(line)) {
    recognition = Recognition::certain;
  }
  if (recognition == Recognition::certain) {
    uncertain_line_.clear();
  } else {
    uncertain_line_ = line.text;
  }
  return recognition != Recognition::none;
}

void SectionReader::parse_known_line(const Line& line) {
  active_->parse_line(line);
  uncertain_line_.clear();
}

void SectionReader::finish() {
  for (const auto& parser : parsers_) {
    parser->finish();
  }
}

void SectionReader::restart(std::string command) {
  finish();
  parsers_.clear();
  active_ = nullptr;
  uncertain_line_.clear();
  section_.set_command(std::move(command));
}

void SectionReader::make_parsers() {
  for (const ParserFactory make : kParsers) {
    parsers_.push_back(make(section_));
    if (make == make_nccl_log_parser) {
      nccl_log_parser_ = parsers_.back().get();
    } else if (make == make_server_log_parser) {
      server_log_parser_ = parsers_.back().get();
    }
  }
}

// Asks the active parser and then the others, until one is certain. Returns the best answer.
Recognition SectionReader::offer(Line line) {
  if (parsers_.empty()) {
    make_parsers();
  }
  Recognition best = Recognition::none;
  if (active_ != nullptr) {
    line.continues = true;
    best = active_->parse_line(line);
  }
  line.continues = false;
  for (const auto& parser : parsers_) {
    if (best == Recognition::certain) {
      break;
    }
    if (parser.get() == active_) {
      continue;
    }
    best = std::max(best, parser->parse_line(line));
    if (best == Recognition::certain) {
      active_ = parser.get();
    }
  }
  // A message about the node's set-up can stand in the output of any tool.
  if (read_setup_message(section_, line)) {
    return Recognition::certain;
  }
  return best;
}

// A terminal may have wrapped the line before this one, inside a word or at a blank. Returns whether a parser is
// certain of the two lines joined.
bool SectionReader::offer_as_wrapped_rest(const Line& line) {
  constexpr size_t kNarrowestWrap = 60;
  if (uncertain_line_.size() < kNarrowestWrap) {
    return false;
  }
  return std::ranges::any_of(std::array{"", " "}, [&](std::string_view separator) {
    const std::string joined = mask_secrets(fmt::format("{}{}{}", uncertain_line_, separator, line.text));
    return offer({joined, line.source, line.number - 1}) == Recognition::certain;
  });
}

}  // namespace gpusleuth::paste
