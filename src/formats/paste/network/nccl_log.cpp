// What NCCL, RCCL and PyTorch write into a job's log. Processes print into the middle of each other's lines, so no
// pattern is anchored.

#include "formats/paste/network/nccl_log.hpp"

#include <algorithm>
#include <unordered_map>

#include "base/strings/pattern.hpp"
#include "base/strings/phrase_finder.hpp"
#include "base/strings/shape_cache.hpp"
#include "formats/paste/parser_factories.hpp"

namespace gpusleuth::paste {
namespace {

constexpr size_t kMostRanks = 65536;

struct NcclPhrase {
  std::string_view alternatives;  // separated by bars
  const char* message;            // one of nccl_messages
  bool needs_warning = false;     // the same words are harmless in a line of NCCL INFO
};

// The first match counts.
constexpr auto kNcclPhrases = std::to_array<NcclPhrase>({
    {"NET/IB : No device found|Failed to open libibverbs", nccl_messages::kNoRdmaDevice},
    {"GPU Direct RDMA Disabled", nccl_messages::kGdrDisabled},
    {"shared memory segment|/dev/shm/nccl|posix_fallocate failed", nccl_messages::kShm, true},
    {"Error while creating shared memory|Error while attaching to shared memory", nccl_messages::kShm},
    {"ibv_reg_mr failed|ibv_reg_mr_iova2 failed|ibv_create_cq failed|ibv_create_qp failed", nccl_messages::kMemlock},
    {"Call to ibv_|async fatal event|NET/OFI Request", nccl_messages::kVerbs, true},
    {"Watchdog caught|caught collective operation timeout|due to a collective timeout|watchdog got stuck",
     nccl_messages::kTimeout},
    {"driver version is insufficient|driver on your system is too old", nccl_messages::kOldDriver},
    {"system not yet initialized", nccl_messages::kFabric},
    {"uncorrectable ECC error encountered", nccl_messages::kEcc},
    {"uncorrectable NVLink error", nccl_messages::kNvlink},
    {"Invalid access of peer GPU memory over nvlink", nccl_messages::kPeerAccess},
    {"NCCL error|ncclSystemError|ncclInternalError|ncclUnhandledCudaError|ncclRemoteError|ncclInvalidUsage",
     nccl_messages::kOther},
    {"Cuda failure|Connection closed by remote|failed : |Duplicate GPU", nccl_messages::kOther, true},
});

// Where the parts of a line stand. It is the same for all lines that differ only in their digits.
struct NcclLineLayout {
  std::string transport;  // if the line describes a channel
  bool is_staged_channel = false;
  std::string message;  // one of nccl_messages, if the line has such a phrase
  TextSpan version;
  TextSpan variable;  // one that NCCL found set, and its value
  TextSpan variable_value;
  TextSpan completion_status;  // of an RDMA transfer
  TextSpan completion_peer;
  std::optional<unsigned> nics;

  // Of a line that describes a communicator.
  struct Communicator {
    TextSpan rank, ranks, nodes, host;
  } communicator;

  // Of the watchdog's line on a collective that has timed out.
  struct Stall {
    TextSpan rank, group, sequence, operation, elements, timeout_ms, last_enqueued;
  } stall;
};

// Whether data over this transport passes through the host's memory, although the network could do RDMA.
bool is_staged(std::string_view transport) {
  return transport.starts_with("NET/") && transport != "NET/Socket" && !transport.ends_with("/GDRDMA");
}

// Returns the transport of the channel that the line describes, or an empty string.
// "Using network Socket" says only what NCCL would use between nodes. The channels say what it does use.
std::string transport_in(std::string_view text) {
  static const Pattern channel(R"(via ?(P2P|SHM|direct shared memory|NET/([\w .-]+?)/\d+)(?:\(\d+\))?(\S*)(.*))");
  const Match match = channel.find_with_hint(text, "via");
  if (match[1].starts_with("direct")) {
    return "SHM";
  }
  const std::string_view network = match[2];
  const std::string_view options = match[3];
  if (network.empty()) {
    return match.text(1);
  }
  if (options.starts_with("/GDRDMA")) {
    return fmt::format("NET/{}/GDRDMA", network);
  }
  // If another process has printed into the line, its GDRDMA may have been lost.
  const bool is_torn = contains(match[4], "NCCL") || !(options.empty() || options.starts_with("/Shared"));
  if (is_torn && network != "Socket") {
    return "";
  }
  return fmt::format("NET/{}", network);
}

std::vector<std::string_view> phrases_of_messages() {
  std::vector<std::string_view> phrases;
  for (const NcclPhrase& phrase : kNcclPhrases) {
    std::ranges::copy(split(phrase.alternatives, '|'), std::back_inserter(phrases));
  }
  return phrases;
}

// Returns one of nccl_messages, or an empty string.
std::string message_in(std::string_view text) {
  // Most lines have none of the phrases, and one pass shows that.
  static const PhraseFinder finder(phrases_of_messages());
  if (finder.find_first(text) == text.size()) {
    return "";
  }
  const bool is_information =
      (contains(text, "NCCL INFO") || contains(text, "NCCL TRACE")) && !contains(text, "NCCL WARN");
  for (const NcclPhrase& phrase : kNcclPhrases) {
    if (!(is_information && phrase.needs_warning) && contains_any(text, phrase.alternatives)) {
      return phrase.message;
    }
  }
  return "";
}

NcclLineLayout::Communicator find_communicator(std::string_view text) {
  static const Pattern communicator(R"(rank (\d+) n[rR]anks (\d+) (?:nNodes (\d+) |cudaDev))");
  static const Pattern host(R"(([\w.-]+):\d+:\d+ \[\d+\])");
  const Match match = communicator.find_with_hint(text, "anks ");
  if (!match) {
    return {};
  }
  return {{text, match[1]}, {text, match[2]}, {text, match[3]}, {text, host.find(text)[1]}};
}

NcclLineLayout::Stall find_stall(std::string_view text) {
  static const Pattern job_rank(R"(\[rank(\d+)\])");
  static const Pattern group_rank(R"(\[(?:PG (?:ID )?(\d+) (?:PG GUID (\S+) )?)?Rank (\d+)\])");
  static const Pattern work_pattern(R"(SeqNum=(\d+), OpType=(\w+)(?:, NumelIn=(\d+))?.*?Timeout\(ms\)=(\d+))");
  static const Pattern enqueued(R"([Ll]ast enqueued (?:NCCL )?work: (\d+))");
  if (!contains(text, "Rank ") || !contains_any(text, "SeqNum=|ast enqueued")) {
    return {};
  }
  const Match in_group = group_rank.find(text);
  const Match work = work_pattern.find(text);
  return {.rank = {text, first_nonempty({job_rank.find(text)[1], in_group[3]})},
          .group = {text, first_nonempty({in_group[2], in_group[1]})},
          .sequence = {text, work[1]},
          .operation = {text, work[2]},
          .elements = {text, work[3]},
          .timeout_ms = {text, work[4]},
          .last_enqueued = {text, enqueued.find(text)[1]}};
}

// `line` is the line itself. If it was wrapped, `text` holds both ways of joining its pieces; otherwise it is the same.
NcclLineLayout find_layout(std::string_view text, std::string_view line) {
  static const Pattern version(R"(CCL version:? (\d+\.\d+\.\d+))");
  static const Pattern variable(R"((NCCL_\w+) set (?:by environment )?to ([^\s]*[^\s.]))");
  static const Pattern completion(
      R"(Got completion (?:from peer ([^ <]+)\S* )?with (?:error |status=(?:\w+\()?)(\d+))");
  static const Pattern nic(R"(\[\d+\]\w+:\d+/)");
  NcclLineLayout layout{.transport = transport_in(line),
                        .version = {text, version.find_with_hint(text, "version")[1]},
                        .communicator = find_communicator(text),
                        .stall = find_stall(text)};
  layout.is_staged_channel = is_staged(layout.transport);
  if (const Match match = variable.find_with_hint(text, " set "); is_variable_of_interest(match[1])) {
    layout.variable = {text, match[1]};
    layout.variable_value = {text, match[2]};
  }
  if (contains(text, "NET/IB : Using") && contains(line, "OOB")) {
    layout.nics = static_cast<unsigned>(nic.find_all(line).size());
  }
  if (const Match match = completion.find_with_hint(text, "Got completion")) {
    layout.completion_peer = {text, match[1]};
    layout.completion_status = {text, match[2]};
  } else {
    layout.message = message_in(text);
  }
  return layout;
}

// Only the first line is quoted, which saves quoting the millions that may follow.
void count_line(NcclLog::Tally& tally, const Line& line) {
  if (tally.count++ == 0) {
    tally.from = line.evidence();
  }
}

class NcclLogParser final : public Parser {
 public:
  explicit NcclLogParser(OutputSection& output) : Parser(output, "nccl-log") {}

  Recognition parse_line(const Line& line) override {
    const std::string_view text = line.text;
    if (!is_nccl_line(text)) {
      return possible_if(line.continues && (text.starts_with("frame #") || text == kNcclLastError ||
                                            text.starts_with("Exception raised")));
    }
    read_pending_line();
    pending_.hold(text, line);
    has_lines_ = true;
    return Recognition::certain;
  }

  bool extend(std::string_view rest) override { return pending_.extend(rest); }

  void finish() override {
    if (!has_lines_) {
      return;
    }
    read_pending_line();
    // If all lines were cut at one width, those channels may have lost just their "/GDRDMA".
    if (is_cut_at_widest_ && narrowest_staged_ == widest_) {
      std::erase_if(log_.transports, [](const auto& entry) { return is_staged(entry.first); });
    }
    std::ranges::transform(stalls_, std::back_inserter(log_.stalls), [](const auto& entry) { return entry.second; });
    std::ranges::sort(log_.stalls, {}, &NcclLog::Stall::rank);
    host_facts().nccl_logs.push_back(std::move(log_));
  }

 private:
  void read_pending_line() {
    if (pending_.empty()) {
      return;
    }
    const Line line = pending_.line();
    if (pending_.spaced().empty()) {
      // A paste has a parser for each host, and they all see the same shapes.
      static thread_local ShapeCache<NcclLineLayout> layouts;
      read(layouts.get(line.text, [](std::string_view text) { return find_layout(text, text); }), line.text, line);
    } else {
      const std::string text = fmt::format("{}\n{}", pending_.spaced(), line.text);
      read(find_layout(text, line.text), text, line);
    }
    pending_.clear();
  }

  // The spans of `layout` are in `text`.
  void read(const NcclLineLayout& layout, std::string_view text, const Line& line) {
    constexpr size_t kMostTransports = 64;
    const bool counts_channel = !layout.transport.empty() && log_.transports.size() < kMostTransports;
    if (counts_channel) {
      count_line(log_.transports[layout.transport], line);
    }
    note_width(line.text.size(), counts_channel && layout.is_staged_channel);
    if (!layout.message.empty()) {
      count_line(log_.messages[layout.message], line);
    }
    if (!layout.version.empty()) {
      log_.version = layout.version.in(text);
    }
    log_.nics = std::max(log_.nics, layout.nics);
    if (!layout.variable.empty()) {
      read_variable(std::string(layout.variable.in(text)), layout.variable_value.in(text), line);
    }
    if (!layout.communicator.ranks.empty()) {
      read_communicator(layout.communicator, text);
    }
    if (!layout.completion_status.empty()) {
      read_completion(layout.completion_status.in(text), layout.completion_peer.in(text), line);
    }
    if (!layout.stall.rank.empty()) {
      read_stall(layout.stall, text, line);
    }
  }

  // A paste seems cut at one width if its widest lines include one that is no staged channel's.
  void note_width(size_t width, bool is_staged_channel) {
    is_cut_at_widest_ = (is_cut_at_widest_ && width <= widest_) || (!is_staged_channel && width >= widest_);
    widest_ = std::max(widest_, width);
    if (is_staged_channel) {
      narrowest_staged_ = std::min(narrowest_staged_, width);
    }
  }

  void read_variable(const std::string& name, std::string_view value, const Line& line) {
    auto& variables = host_facts().app.variables;
    if (!variables.contains(name)) {
      variables[name] = {std::string(value), line.evidence()};
    }
  }

  void read_communicator(const NcclLineLayout::Communicator& layout, std::string_view text) {
    const auto ranks = parse_number<unsigned>(layout.ranks.in(text));
    // Only in the widest communicator is a rank the job's global rank.
    if (ranks > log_.ranks) {
      log_.hosts.clear();
      log_.ranks = ranks;
    }
    log_.nodes = std::max(log_.nodes, parse_number<unsigned>(layout.nodes.in(text)));
    const unsigned rank = parse_number<unsigned>(layout.rank.in(text)).value_or(0);
    std::string& known = log_.hosts[std::min<unsigned>(rank, kMostRanks)];
    // Of two names for one rank, the shorter was torn by another process's line.
    if (const std::string_view host = layout.host.in(text); ranks == log_.ranks && host.size() > known.size()) {
      known = host;
    }
  }

  void read_completion(std::string_view status_text, std::string_view peer, const Line& line) {
    constexpr double kFlushed = 5;
    const double status = parse_number<double>(status_text).value_or(0);
    // At TRACE level a completion that went well is logged too.
    if (status == 0) {
      return;
    }
    count_line(log_.messages[nccl_messages::kCompletion], line);
    // Work is flushed only after another error, and that error is the cause.
    if (!log_.completion_status || (log_.completion_status->value == kFlushed && status != kFlushed)) {
      log_.completion_status = {status, line.evidence()};
      log_.completion_peer = peer;
    }
  }

  // One line gives the collective that timed out, and another the last that was enqueued. The first of each counts.
  void read_stall(const NcclLineLayout::Stall& layout, std::string_view text, const Line& line) {
    const auto rank = parse_number<unsigned>(layout.rank.in(text));
    if (!rank || stalls_.size() >= kMostRanks) {
      return;
    }
    const auto [entry, is_new] = stalls_.try_emplace(*rank);
    NcclLog::Stall& stall = entry->second;
    const bool gives_collective = !layout.sequence.empty() && !stall.sequence;
    if (is_new || gives_collective) {
      stall.rank = *rank;
      stall.from = line.evidence();
    }
    if (gives_collective) {
      stall.sequence = parse_number<double>(layout.sequence.in(text));
      stall.operation = layout.operation.in(text);
      stall.elements = parse_number<double>(layout.elements.in(text));
      stall.timeout_ms = parse_number<double>(layout.timeout_ms.in(text));
    }
    if (!layout.last_enqueued.empty() && !stall.enqueued) {
      stall.enqueued = parse_number<double>(layout.last_enqueued.in(text));
      stall.group = layout.group.in(text);
    }
  }

  PendingLine pending_;
  bool has_lines_ = false;
  NcclLog log_;
  std::unordered_map<unsigned, NcclLog::Stall> stalls_;  // by rank

  // The widths of lines, in bytes.
  size_t widest_ = 0;
  size_t narrowest_staged_ = SIZE_MAX;
  bool is_cut_at_widest_ = false;
};

}  // namespace

bool is_nccl_line(std::string_view text) {
  // The commonest kinds are tested first, and with the quickest search.
  if (contains(text, "NCCL INFO") || contains(text, "NCCL WARN") || contains(text, "ProcessGroupNCCL.cpp")) {
    return true;
  }
  return (contains(text, "CCL") && contains_any(text, "NCCL TRACE|CCL version|NCCL error|WorkNCCL|NCCL work")) ||
         contains_any(text,
                      "Error: System call|ncclRemoteError|shared memory segment|uncorrectable ECC error enc|"
                      "uncorrectable NVLink error|peer GPU memory over nvlink|system not yet initialized|"
                      "NVIDIA driver on your|Error 802|driver version is insufficient|via NET/|] Watchdog caught");
}

std::vector<std::string_view> significant_nccl_phrases() {
  // One for each pattern above, and those that make a line more than information.
  std::vector<std::string_view> phrases = split(
      "via P2P|via SHM|via direct|via NET/|CCL version| nranks | nRanks |NET/IB : Using| set to | set by |"
      "Got completion|SeqNum=|ast enqueued|NCCL WARN",
      '|');
  std::ranges::copy(phrases_of_messages(), std::back_inserter(phrases));
  return phrases;
}

std::unique_ptr<Parser> make_nccl_log_parser(OutputSection& section) {
  return std::make_unique<NcclLogParser>(section);
}

}  // namespace gpusleuth::paste
