// What NCCL, RCCL and PyTorch write into a job's log. Processes tear each other's lines, so nothing is anchored.

#include <algorithm>

#include "base/strings/pattern.hpp"
#include "formats/paste/parser.hpp"

namespace gpusleuth::paste {
namespace {

constexpr std::string_view kNcclLogFormat = "nccl-log";
constexpr size_t kMostRanks = 65536;

struct NcclPhrase {
  std::string_view alternatives;  // separated by bars
  const char* message;
  bool needs_warning = false;  // the same words are harmless in a line of information
};

// The first match counts.
constexpr auto kPhrases = std::to_array<NcclPhrase>({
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

class NcclLogParser final : public Parser {
 public:
  using Parser::Parser;

  Claim parse_line(const Line& line) override {
    const std::string_view text = line.text;
    if (!is_of_job_log(text)) {
      return loose_if(line.continues &&
                      (text.starts_with("frame #") || text == "Last error:" || text.starts_with("Exception raised")));
    }
    interpret();
    held_.hold(text, line);
    return Claim::yes;
  }

  bool extend(std::string_view rest) override { return held_.extend(rest); }

  void finish() override {
    interpret();
    if (log_) {
      NcclLog& log = *log_;
      if (cut_at_widest_ && shortest_staged_ == widest_) {
        std::erase_if(log.transports, [](const auto& entry) { return is_staged(entry.first); });
      }
      std::ranges::transform(stalls_, std::back_inserter(log.stalls), [](const auto& entry) { return entry.second; });
      section().facts(kNcclLogFormat).nccl_logs.push_back(std::move(log));
    }
  }

 private:
  static bool is_staged(std::string_view transport) {
    return transport.starts_with("NET/") && transport != "NET/Socket" && !transport.ends_with("/GDRDMA");
  }

  // A paste that is cut at one width, as its other lines show, may have lost just the GDRDMA.
  void note_width(size_t width, bool staged) {
    cut_at_widest_ = (cut_at_widest_ && width <= widest_) || (!staged && width >= widest_);
    widest_ = std::max(widest_, width);
    if (staged) {
      shortest_staged_ = std::min(shortest_staged_, width);
    }
  }

  void interpret() {
    if (held_.empty()) {
      return;
    }
    const Line line = held_.line();
    const std::string text =
        held_.spaced().empty() ? std::string(line.text) : fmt::format("{}\n{}", held_.spaced(), line.text);
    NcclLog& log = log_ ? *log_ : log_.emplace();
    note_width(line.text.size(), is_staged(read_channel(line, log)));
    read_setup(text, line, log);
    read_variable(text, line);
    read_stall(text, line);
    if (!read_completion(text, line, log)) {
      const bool warns = !contains(text, "NCCL INFO") && !contains(text, "NCCL TRACE");
      const auto* phrase = std::ranges::find_if(kPhrases, [&](const NcclPhrase& known) {
        return (warns || !known.needs_warning || contains(text, "NCCL WARN")) && contains_any(text, known.alternatives);
      });
      if (phrase != kPhrases.end()) {
        log.messages[phrase->message].note(line.evidence());
      }
    }
    held_.clear();
  }

  // "Using network Socket" says only what it would use. The channels say what it does.
  static std::string read_channel(const Line& line, NcclLog& log) {
    constexpr size_t kMostTransports = 64;
    static const Pattern channel(R"(via ?(P2P|SHM|direct shared memory|NET/([\w .-]+?)/\d+)(?:\(\d+\))?(\S*)(.*))");
    const Match match = contains(line.text, "via") ? channel.find(line.text) : Match();
    if (!match || log.transports.size() >= kMostTransports) {
      return "";
    }
    std::string name(match[1].starts_with("direct") ? "SHM" : match[1]);
    if (!match[2].empty()) {
      // A torn line may have lost its GDRDMA.
      const bool direct = match[3].starts_with("/GDRDMA");
      if (!direct && match[2] != "Socket" &&
          (contains(match[4], "NCCL") || !(match[3].empty() || match[3].starts_with("/Shared")))) {
        return "";
      }
      name = fmt::format("NET/{}{}", match[2], direct ? "/GDRDMA" : "");
    }
    log.transports[name].note(line.evidence());
    return name;
  }

  static void read_setup(std::string_view text, const Line& line, NcclLog& log) {
    static const Pattern version(R"(CCL version:? (\d+\.\d+\.\d+))");
    static const Pattern communicator(R"(rank (\d+) n[rR]anks (\d+) (?:nNodes (\d+) |cudaDev))");
    static const Pattern host(R"(([\w.-]+):\d+:\d+ \[\d+\])");
    static const Pattern nic(R"(\[\d+\]\w+:\d+/)");
    if (const Match match = contains(text, "version") ? version.find(text) : Match()) {
      log.version = match[1];
    }
    if (const Match match = contains(text, "anks ") ? communicator.find(text) : Match()) {
      // Only in the widest communicator is a rank the job's.
      if (match.whole(2) > log.ranks) {
        log.hosts.clear();
      }
      log.ranks = std::max(log.ranks, match.whole(2));
      log.nodes = std::max(log.nodes, match.whole(3));
      std::string& known = log.hosts[std::min<unsigned>(match.whole(1).value_or(0), kMostRanks)];
      // A torn name is the shorter.
      if (const std::string_view name = host.find(text)[1]; match.whole(2) == log.ranks && name.size() > known.size()) {
        known = name;
      }
    }
    if (contains(text, "NET/IB : Using") && contains(line.text, "OOB")) {
      log.nics = std::max<std::optional<unsigned>>(log.nics, static_cast<unsigned>(nic.find_all(line.text).size()));
    }
  }

  void read_variable(std::string_view text, const Line& line) {
    static const Pattern set(R"((NCCL_\w+) set (?:by environment )?to ([^\s]*[^\s.]))");
    if (const Match match = contains(text, " set ") ? set.find(text) : Match(); is_variable_of_interest(match[1])) {
      section().facts(kNcclLogFormat).app.variables.try_emplace(match.text(1), Text{match.text(2), line.evidence()});
    }
  }

  // At TRACE level a completion that went well is logged too, with status 0.
  static bool read_completion(std::string_view text, const Line& line, NcclLog& log) {
    static const Pattern completion(
        R"(Got completion (?:from peer ([^ <]+)\S* )?with (?:error |status=(?:\w+\()?)(\d+))");
    const Match match = contains(text, "Got completion") ? completion.find(text) : Match();
    if (const auto status = match.number(2); status > 0) {
      constexpr double kFlushed = 5;
      log.messages[nccl_messages::kCompletion].note(line.evidence());
      // Work is flushed after another error, which is the one that tells.
      if (!log.completion_status || (log.completion_status->value == kFlushed && status != kFlushed)) {
        log.completion_status = {status.value_or(0), line.evidence()};
        log.completion_peer = match[1];
      }
    }
    return match.found;
  }

  void read_stall(std::string_view text, const Line& line) {
    static const Pattern job_rank(R"(\[rank(\d+)\])");
    static const Pattern group_rank(R"(\[(?:PG (?:ID )?(\d+) (?:PG GUID (\S+) )?)?Rank (\d+)\])");
    static const Pattern work(R"(SeqNum=(\d+), OpType=(\w+)(?:, NumelIn=(\d+))?.*?Timeout\(ms\)=(\d+))");
    static const Pattern enqueued(R"([Ll]ast enqueued (?:NCCL )?work: (\d+))");
    if (!contains(text, "Rank ") || !contains_any(text, "SeqNum=|ast enqueued") || stalls_.size() >= kMostRanks) {
      return;
    }
    const Match place = group_rank.find(text);
    const Match global = job_rank.find(text);
    const auto rank = global ? global.whole(1) : place.whole(3);
    if (!rank) {
      return;
    }
    const auto [entry, is_new] = stalls_.try_emplace(*rank, NcclLog::Stall{.rank = *rank, .from = line.evidence()});
    NcclLog::Stall& stall = entry->second;
    if (const Match match = work.find(text); match && !stall.sequence) {
      stall = {stall.group,     *rank,           match.number(1), match.text(2),
               match.number(3), match.number(4), stall.enqueued,  line.evidence()};
    }
    if (const Match match = enqueued.find(text); match && !stall.enqueued) {
      stall.enqueued = match.number(1);
      stall.group = place[2].empty() ? place[1] : place[2];
    }
  }

  HeldLine held_;
  size_t widest_ = 0;
  size_t shortest_staged_ = SIZE_MAX;
  bool cut_at_widest_ = false;
  std::optional<NcclLog> log_;
  std::map<unsigned, NcclLog::Stall> stalls_;  // by rank; the first counts
};

}  // namespace

bool is_of_job_log(std::string_view text) {
  return (contains(text, "CCL") &&
          contains_any(
              text, "NCCL INFO|NCCL WARN|NCCL TRACE|CCL version|NCCL error|ProcessGroupNCCL.cpp|WorkNCCL|NCCL work")) ||
         contains_any(text,
                      "Error: System call|ncclRemoteError|shared memory segment|uncorrectable ECC error enc|"
                      "uncorrectable NVLink error|peer GPU memory over nvlink|system not yet initialized|"
                      "NVIDIA driver on your|Error 802|driver version is insufficient|via NET/|] Watchdog caught");
}

std::unique_ptr<Parser> make_nccl_log_parser(Section& section) { return std::make_unique<NcclLogParser>(section); }

}  // namespace gpusleuth::paste
