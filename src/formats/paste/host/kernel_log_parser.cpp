// Kernel logs, in every prefix style.

#include <cstring>

#include "base/strings/pattern.hpp"
#include "formats/paste/host/setup_messages.hpp"
#include "formats/paste/log_prefix.hpp"
#include "formats/paste/parser.hpp"
#include "formats/paste/shell_lines.hpp"
#include "formats/system/kernel_log.hpp"

namespace gpusleuth::paste {
namespace {

constexpr std::string_view kKernelLogFormat = "kernel-log";

// Whether a line could hold NV, Xid, amdgpu, kfd, Error, aer_, AER, probe, gres, Kill, NCCL, KV or #queue, by one pair
// of letters from each. This runs on every byte of a log, sixteen at a time.
bool may_matter(std::string_view line) {
  using Bytes = char __attribute__((vector_size(16)));
  constexpr size_t kStep = sizeof(Bytes);
  if (line.size() <= kStep) {
    return true;
  }
  decltype(Bytes() == Bytes()) hits{};
  for (size_t at = 0; at + 1 < line.size(); at += kStep) {
    const char* start = line.data() + std::min(at, line.size() - kStep - 1);
    Bytes a;
    Bytes b;
    std::memcpy(&a, start, kStep);
    std::memcpy(&b, start + 1, kStep);
    hits |= ((a == 'N') & (b == 'V')) | ((a == 'k') & (b == 'f')) | ((a == 'g') & (b == 'r')) |
            ((a == 'X') & (b == 'i')) | ((a == 'd') & (b == 'g')) | ((a == 'E') & (b == 'r')) |
            ((a == 'r') & (b == '_')) | ((a == 'C') & (b == 'C')) | ((a == 'A') & (b == 'E')) |
            ((a == 'o') & (b == 'b')) | ((a == 'K') & ((b == 'i') | (b == 'V'))) | ((a == '#') & (b == 'q'));
  }
  std::array<uint64_t, 2> halves{};
  std::memcpy(halves.data(), &hits, kStep);
  return (halves[0] | halves[1]) != 0;
}

bool names_a_fault(std::string_view line) {
  return contains(line, "NVRM") || contains(line, "Xid (") || contains(line, "amdgpu") ||
         contains(line, "PCIe Bus Error") || contains(line, "}[Hardware Error]") || contains(line, " aer_") ||
         contains(line, " AER: ") || contains(line, "kfd kfd: ") ||
         (contains(line, "probe ") && contains(line, "nvidia"));
}

// A syslog holds the lines of Fabric Manager, Slurm and modprobe among the kernel's.
bool is_of_a_service(std::string_view line) {
  return contains(line, "gres/gpu") ||
         (contains_any(line, "NVIDIA|NVSwitch|gres.conf|modprobe: ") && is_setup_message(line));
}

class KernelLogParser final : public Parser {
 public:
  using Parser::Parser;

  bool skim(const Line& raw) override {
    const std::string_view text = raw.text;
    // "[2026-01-04 04:28:20]" is a program's logger, in a job's output that also quotes the kernel.
    if (!has_log_prefix(text) || (text.starts_with("[20") && text[5] == '-')) {
      return false;
    }
    if (may_matter(text) &&
        (names_a_fault(text) || contains_any(text, "NCCL|Kill|KV cache|#queue-req") || is_of_a_service(text))) {
      // A prefix that starts with a digit may be a container's, which must come off first.
      return text[0] > '9' && contains(text, "NVRM: Xid") && is_plain(text) &&
             parse_line({trim(text), raw.source, raw.number}) == Claim::yes;
    }
    if (!saw_gpu_driver_ && contains(text, "nvidia")) {
      return false;
    }
    interpret();
    // It is kept in case a wrap has split the very word that would have mattered.
    held_.hold(text.substr(0, text.size() - (text.ends_with('\r') ? 1 : 0)), raw);
    return true;
  }

  Claim parse_line(const Line& line) override {
    const std::string_view text = line.text;
    const bool matters = names_a_fault(text);
    if (!matters && (contains(text, "NCCL") || !(has_log_prefix(text) || contains(text, "kernel: ")))) {
      return loose_if(line.continues && (text.starts_with("SUBSYSTEM=") || text.starts_with("DEVICE=")));
    }
    const LogPrefix prefix = parse_log_prefix(text, section().file().now);
    // Other tools name amdgpu too.
    const bool bare_message = contains(text, "NVRM:") || contains(text, "Xid (") || contains(text, "PCIe Bus Error") ||
                              contains(text, "amdgpu 0") || contains(text, "kfd kfd: ") || contains(text, "amdgpu: ") ||
                              contains(text, "[amdgpu]]") || contains(text, ": AER: ") || contains(text, ": aer_") ||
                              contains(text, "}[Hardware Error]") || text.starts_with("nvidia");
    if (!prefix.is_kernel && !bare_message) {
      return loose_if(has_log_prefix(text) && line.continues);
    }
    interpret();
    if (!prefix.host.empty()) {
      host_ = prefix.host;
    }
    Facts& facts = section().facts(kKernelLogFormat, host_);
    if (!facts.kernel_log && contains_any(text, "NVRM|nvidia|amdgpu")) {
      facts.kernel_log = line.evidence();
      saw_gpu_driver_ = true;
    }
    held_.hold(text, line);
    held_prefix_ = prefix.moment;
    held_matters_ = matters;
    return Claim::yes;
  }

  bool extend(std::string_view rest) override {
    if (!held_.extend(rest)) {
      return false;
    }
    held_prefix_ = parse_log_prefix(held_.line().text, section().file().now).moment;
    held_matters_ = true;
    return true;
  }

  void finish() override {
    interpret();
    for (const auto& [host, log] : logs_) {
      section().facts(kKernelLogFormat, host).add(log.tally.events());
    }
  }

 private:
  struct HostLog {
    KernelMessages messages;
    EventTally tally;
  };

  void interpret() {
    if (!std::exchange(held_matters_, false)) {
      return;
    }
    const Line line = held_.line();
    HostLog& log = logs_[host_];
    if (!held_.spaced().empty() && (only_looks_like_a_fault(line.text) || only_looks_like_a_fault(held_.spaced()))) {
      return;
    }
    auto event = log.messages.parse(line.text);
    event = event || held_.spaced().empty() ? event : log.messages.parse(held_.spaced());
    if (!event || event->kind == EventKind::recovery) {
      read_identity(line);
    }
    if (!event && contains(line.text, "NVRM: Xid")) {
      // Code 0 stands for one that is cut off.
      event = Event{.kind = EventKind::xid};
    }
    // The later lines of one message have no prefix.
    if (held_prefix_.time || held_prefix_.uptime) {
      moment_ = held_prefix_;
    }
    moment_.line = line.number;
    const auto since = section().file().since;
    if (event && since && !moment_.time) {
      section().note("--since cannot judge lines without a date, so they count");
    }
    if (event && !(since && moment_.time && moment_.time < since)) {
      constexpr size_t kLongestQuote = 400;
      log.tally.observe(*event, moment_, line.source, line.text.substr(0, kLongestQuote));
    }
  }

  void read_identity(const Line& line) {
    static const Pattern named(R"(GPU at PCI:([0-9a-fA-F:]+): (GPU-[0-9a-f-]{36}))");
    static const Pattern loaded(R"(Kernel Module (?:for \S+)? +(\d+\.[\d.]+) )");
    if (const Match gpu = contains(line.text, "GPU at PCI") ? named.find(line.text) : Match()) {
      // The address alone identifies it here: a log may be older than a GPU's replacement.
      GpuFacts& known = section().facts(kKernelLogFormat, host_).add(GpuFacts{.pci = PciAddress::parse(gpu[1])});
      known.uuid = gpu[2];
    } else if (const Match driver = contains(line.text, "Kernel Module") ? loaded.find(line.text) : Match()) {
      Facts& facts = section().facts(kKernelLogFormat, host_);
      facts.driver_version = {driver.text(1), line.evidence()};
      facts.open_kernel_module = contains(line.text, "Open Kernel");
    }
  }

  std::map<std::string, HostLog> logs_;
  std::string host_;
  HeldLine held_;
  Moment held_prefix_;
  bool held_matters_ = false;
  Moment moment_;
  bool saw_gpu_driver_ = false;
};

}  // namespace

std::unique_ptr<Parser> make_kernel_log_parser(Section& section) { return std::make_unique<KernelLogParser>(section); }

}  // namespace gpusleuth::paste
