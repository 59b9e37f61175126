#include "formats/paste/line_routes.hpp"

#include <initializer_list>
#include <vector>

#include "base/strings/secrets.hpp"
#include "base/text.hpp"
#include "formats/joblog/job_log_parser.hpp"
#include "formats/paste/host/setup_messages.hpp"
#include "formats/paste/network/nccl_log.hpp"
#include "formats/paste/own_report.hpp"
#include "formats/paste/section_reader.hpp"
#include "formats/serving/server_output.hpp"

namespace gpusleuth::paste {
namespace {

using PhraseList = std::vector<std::string_view>;

PhraseList concatenate(std::initializer_list<PhraseList> lists) {
  PhraseList all;
  for (const PhraseList& list : lists) {
    all.insert(all.end(), list.begin(), list.end());
  }
  return all;
}

// These begin the output of a tool that a job's script may run, or belong to a message about the node's set-up.
PhraseList tool_phrases() {
  constexpr std::string_view kPhrases =
      "NVIDIA-SMI|NVSMI LOG|nvidia-smi|rocm-smi|amd-smi|ROCm System|NVRM: |amdgpu|PCIe Bus Error|nThread|DCGM_FI|"
      "gpusleuth|NCCL version|Job summary|nvidia-container|NVIDIA Driver|initialize CUDA|initialize NVML|"
      "version mismatch|/dev/kfd|fabricmanager|gres/gpu|XidCritical|CA 'mlx|hca_id:|Infiniband device";
  // These report a fault of the node, and may stand alone, without their tool's heading.
  constexpr std::string_view kFaults =
      "device handle for|GPU is lost|GPU requires reset|infoROM is corrupted|No devices were found|No AMD GPUs|"
      "Unable to detect any GPU|ROCk module is NOT|SXid (|kfd kfd: |[Hardware Error]| AER: |aer_status";
  // A number in these lines decides what they mean, so one that is harmless says nothing of the next of its shape.
  constexpr std::string_view kErrorCodes =
      "cuInit|library init failure|cudaGetDeviceCount|CUDA error at |get device context|(error ";
  return concatenate(
      {split(kPhrases, '|'), split(kFaults, '|'), split(kErrorCodes, '|'), split(OwnReportFilter::kPhrases, '|')});
}

PhraseList server_phrases() { return split(kServerLogPhrases, '|'); }

PhraseFinder make_finder_of_lines_to_read(bool has_diverged) {
  return PhraseFinder(concatenate({joblog::JobLogParser::significant_phrases(has_diverged),
                                   tool_phrases(),
                                   server_phrases(),
                                   {"NCCL INFO", "NCCL WARN", "ProcessGroupNCCL"}}));
}

bool has_any_phrase(const PhraseFinder& finder, std::string_view text) { return finder.find_first(text) < text.size(); }

// NCCL's line can follow a progress bar, or the start of a table's row, which has runs of blanks.
bool is_nccl_info_alone(std::string_view line) {
  const size_t start = line.find("NCCL INFO");
  if (start == std::string_view::npos) {
    return false;
  }
  const std::string_view before = trim(line.substr(0, start));
  const auto are_blanks = [](char one, char next) { return one == ' ' && next == ' '; };
  return !contains(before, "%") && std::ranges::adjacent_find(before, are_blanks) == before.end();
}

bool is_boundary(std::string_view text) {
  HostBanner banner;
  banner.parse_line(text);
  return banner.is_open() || parse_prompt(text) || text.starts_with("uname: ") || text.starts_with("Start of NVIDIA");
}

}  // namespace

LineRoute find_route(std::string_view line, std::string_view command) {
  static const PhraseFinder of_tools(concatenate({tool_phrases(), {kNcclLastError}}));
  std::string buffer;
  if (plain_text(line, buffer) != line || has_any_phrase(of_tools, line) || holds_secret(line)) {
    return {};
  }
  const RelayedLine relayed = strip_relay_prefixes(without_trailing_blanks(line), command);
  const std::string_view text = trim(relayed.text);
  if (text.empty() || is_boundary(text)) {
    return {};
  }
  LineRoute route{.kind = LineRoute::Kind::untried,
                  .text = {line, relayed.text},
                  .host = {line, relayed.host},
                  .task = {line, relayed.task}};
  if (is_server_line(text)) {
    if (!is_periodic_server_line(text) || is_nccl_line(text) || is_setup_message(text)) {
      return {};
    }
    route.kind = LineRoute::Kind::server_log;
    return route;
  }
  if (!is_nccl_line(text)) {
    if (is_setup_message(text)) {
      return {};
    }
    return route;
  }
  if (is_torn_row(text) || text.starts_with("Test ")) {
    return {};
  }
  static const PhraseFinder of_jobs(joblog::JobLogParser::significant_phrases(false));
  route.kind = LineRoute::Kind::nccl_log;
  route.is_plain_nccl_info = is_nccl_info_alone(text) && !has_any_phrase(of_jobs, text);
  if (!route.is_plain_nccl_info && is_setup_message(text)) {
    return {};
  }
  return route;
}

bool is_ignorable_nccl_info(std::string_view line) {
  static const PhraseFinder finder(concatenate({joblog::JobLogParser::significant_phrases(false), tool_phrases(),
                                                server_phrases(), significant_nccl_phrases()}));
  return is_nccl_info_alone(line) && !has_any_phrase(finder, line);
}

const PhraseFinder& phrases_worth_reading(bool has_diverged) {
  if (has_diverged) {
    static const PhraseFinder after_divergence = make_finder_of_lines_to_read(true);
    return after_divergence;
  }
  static const PhraseFinder usual = make_finder_of_lines_to_read(false);
  return usual;
}

}  // namespace gpusleuth::paste
