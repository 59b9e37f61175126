// Kernel logs, as dmesg, syslog, the journal and /dev/kmsg give them.

#include <cstring>

#include "base/strings/pattern.hpp"
#include "base/strings/secrets.hpp"
#include "formats/paste/host/setup_messages.hpp"
#include "formats/paste/log_prefix.hpp"
#include "formats/paste/parser_factories.hpp"
#include "formats/paste/shell_lines.hpp"
#include "formats/system/kernel_log.hpp"

namespace gpusleuth::paste {
namespace {

// Whether a line could hold NV, Xid, amdgpu, kfd, Error, aer_, AER, probe, gres, Kill, NCCL, KV or #queue, by one or
// two characters of each. This runs on every byte of a log, sixteen at a time.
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
    hits |= (((a == 'N') | (a == 'K') | (a == 'X')) & ((b == 'V') | (b == 'i') | (b == 'C'))) |
            (((a == 'g') | (a == 'E')) & ((b == 'p') | (b == 'r') | (b == 'R'))) | ((a == 'k') & (b == 'f')) |
            ((a == 'r') & (b == '_')) | ((a == 'o') & (b == 'b')) | (a == '#');
  }
  std::array<uint64_t, 2> halves{};
  std::memcpy(halves.data(), &hits, kStep);
  return (halves[0] | halves[1]) != 0;
}

// "[2026-01-04 04:28:20]" is a program's logger, in a job's output that also quotes the kernel.
bool has_kernel_log_prefix(std::string_view line) {
  return has_log_prefix(line) && !(line.size() > 5 && line[5] == '-' && line.starts_with("[20"));
}

// Whether the line comes from a GPU's driver, or reports a PCIe error.
bool is_about_gpu_or_pcie(std::string_view line) {
  return contains(line, "NVRM") || contains(line, "Xid (") || contains(line, "amdgpu") ||
         contains(line, "PCIe Bus Error") || contains(line, "}[Hardware Error]") || contains(line, " aer_") ||
         contains(line, " AER: ") || contains(line, "kfd kfd: ") ||
         (contains(line, "probe ") && contains(line, "nvidia"));
}

// Whether the line is certainly the kernel's, even without a prefix. Other tools name amdgpu too.
bool is_bare_kernel_message(std::string_view text) {
  return contains_any(
             text,
             "NVRM:|Xid (|PCIe Bus Error|amdgpu 0|kfd kfd: |amdgpu: |[amdgpu]]|: AER: |: aer_|}[Hardware Error]") ||
         text.starts_with("nvidia");
}

// A syslog holds the lines of Fabric Manager, Slurm and modprobe among the kernel's.
bool is_of_a_service(std::string_view line) {
  return contains(line, "gres/gpu") ||
         (contains_any(line, "NVIDIA|NVSwitch|gres.conf|modprobe: ") && is_setup_message(line));
}

class KernelLogParser final : public Parser {
 public:
  explicit KernelLogParser(OutputSection& output) : Parser(output, "kernel-log") {}

  // Accepts the two kinds of line of which a log can have millions: those that cannot matter, and Xids.
  bool parse_raw_line(const Line& raw) override {
    const std::string_view text = raw.text;
    if (!has_kernel_log_prefix(text)) {
      return false;
    }
    // An Xid is often followed by another, and then the quick test would only add time.
    if (pending_matters_ || may_matter(text)) {
      if (contains(text, "NVRM: Xid")) {
        return parse_raw_xid(raw);
      }
      if (is_about_gpu_or_pcie(text) || contains_any(text, "NCCL|Kill|KV cache|#queue-req") || is_of_a_service(text)) {
        return false;
      }
    }
    if (!saw_gpu_driver_ && contains(text, "nvidia")) {
      return false;
    }
    // The test saves a call for each of the millions of lines that cannot matter.
    if (pending_matters_) {
      read_pending_line();
    }
    // It is held in case a wrap has split the very word that would have mattered.
    std::string_view held = text;
    if (held.ends_with('\r')) {
      held.remove_suffix(1);
    }
    pending_.hold(held, raw);
    return true;
  }

  Recognition parse_line(const Line& line) override {
    const std::string_view text = line.text;
    const bool matters = is_about_gpu_or_pcie(text);
    if (!matters && (contains(text, "NCCL") || !(has_log_prefix(text) || contains(text, "kernel: ")))) {
      // /dev/kmsg puts these under a message.
      return possible_if(line.continues && (text.starts_with("SUBSYSTEM=") || text.starts_with("DEVICE=")));
    }
    const LogPrefix prefix = parse_log_prefix(text, section().file().now);
    if (!prefix.is_kernel && !is_bare_kernel_message(text)) {
      return possible_if(has_log_prefix(text) && line.continues);
    }
    hold(line, prefix, matters);
    return Recognition::certain;
  }

  bool extend(std::string_view rest) override {
    if (!pending_.extend(rest)) {
      return false;
    }
    pending_moment_ = parse_log_prefix(pending_.line().text, section().file().now).moment;
    pending_matters_ = true;
    return true;
  }

  void finish() override {
    read_pending_line();
    for (const auto& [host, log] : logs_) {
      host_facts(host).add(log.tally.events());
    }
  }

 private:
  struct HostLog {
    KernelMessages messages;
    EventTally tally;
  };

  // The line may hold a secret. Only the few lines that are quoted are masked, in hold() and by EventTally.
  bool parse_raw_xid(const Line& raw) {
    if (!is_plain(raw.text)) {
      return false;
    }
    const Line line{trim(raw.text), raw.source, raw.number};
    const LogPrefix prefix = parse_log_prefix(line.text, section().file().now);
    // Anything else before the message may be a container's prefix, or a host's, which the Reader must remove first.
    if (!prefix.is_kernel && !prefix.message.starts_with("NVRM: Xid")) {
      return false;
    }
    hold(line, prefix, true);
    return true;
  }

  // Reads the line that was held, and holds this one in its place.
  void hold(const Line& line, const LogPrefix& prefix, bool matters) {
    read_pending_line();
    if (!prefix.host.empty() && prefix.host != host_) {
      host_ = prefix.host;
      host_has_driver_line_ = false;
    }
    if (!host_has_driver_line_) {
      Facts& facts = host_facts(host_);
      if (!facts.kernel_log && contains_any(line.text, "NVRM|nvidia|amdgpu")) {
        facts.kernel_log = line.evidence();
        facts.kernel_log->text = mask_secrets(facts.kernel_log->text);
      }
      host_has_driver_line_ = facts.kernel_log.has_value();
      saw_gpu_driver_ = saw_gpu_driver_ || host_has_driver_line_;
    }
    pending_.hold(line.text, line);
    pending_moment_ = prefix.moment;
    pending_matters_ = matters;
  }

  void read_pending_line() {
    if (!std::exchange(pending_matters_, false)) {
      return;
    }
    const Line line = pending_.line();
    const std::string& spaced = pending_.spaced();
    const bool was_wrapped = !spaced.empty();
    HostLog& log = logs_[host_];
    if (was_wrapped && (only_looks_like_a_fault(line.text) || only_looks_like_a_fault(spaced))) {
      return;
    }
    std::optional<Event> event = log.messages.parse(line.text);
    if (!event && was_wrapped) {
      event = log.messages.parse(spaced);
    }
    if (!event || event->kind == EventKind::recovery) {
      read_identity(line);
    }
    if (!event && contains(line.text, "NVRM: Xid")) {
      // Code 0 stands for one that is cut off.
      event = Event{.kind = EventKind::xid};
    }
    // The later lines of one message have no prefix, and keep the time of its first.
    if (pending_moment_.time || pending_moment_.uptime) {
      moment_ = pending_moment_;
    }
    moment_.line = line.number;
    if (event) {
      count_event(*event, line, log.tally);
    }
  }

  void count_event(const Event& event, const Line& line, EventTally& tally) {
    constexpr size_t kLongestQuote = 400;
    if (const std::optional<double> since = section().file().since) {
      if (!moment_.time) {
        section().note("--since cannot be applied to lines without a date, so all of those count");
      } else if (moment_.time < since) {
        return;
      }
    }
    tally.observe(event, moment_, line.source, line.text.substr(0, kLongestQuote));
  }

  // Reads a GPU's UUID, or the driver's version.
  void read_identity(const Line& line) {
    static const Pattern named(R"(GPU at PCI:([0-9a-fA-F:]+): (GPU-[0-9a-f-]{36}))");
    static const Pattern loaded(R"(Kernel Module (?:for \S+)? +(\d+\.[\d.]+) )");
    if (const Match gpu = named.find_with_hint(line.text, "GPU at PCI")) {
      // The address alone identifies it here: a log may be older than a GPU's replacement.
      GpuFacts& known = host_facts(host_).add(GpuFacts{.pci = PciAddress::parse(gpu[1])});
      known.uuid = gpu[2];
    } else if (const Match driver = loaded.find_with_hint(line.text, "Kernel Module")) {
      Facts& facts = host_facts(host_);
      facts.driver_version = {driver.text(1), line.evidence()};
      facts.open_kernel_module = contains(line.text, "Open Kernel");
    }
  }

  std::map<std::string, HostLog> logs_;  // by host
  std::string host_;                     // the last that a prefix named
  Moment moment_;                        // of the last message that was read
  bool saw_gpu_driver_ = false;          // on any host
  bool host_has_driver_line_ = false;    // Facts::kernel_log is set for `host_`

  PendingLine pending_;
  Moment pending_moment_;
  bool pending_matters_ = false;
};

}  // namespace

std::unique_ptr<Parser> make_kernel_log_parser(OutputSection& section) {
  return std::make_unique<KernelLogParser>(section);
}

}  // namespace gpusleuth::paste
