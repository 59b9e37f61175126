// nvidia-smi without arguments.

#include <algorithm>

#include "base/strings/pattern.hpp"
#include "formats/paste/parser_factories.hpp"
#include "model/facts/usage_snapshot.hpp"

namespace gpusleuth::paste {
namespace {

class SmiTableParser final : public Parser {
 public:
  explicit SmiTableParser(OutputSection& output) : Parser(output, "nvidia-smi") {}

  Recognition parse_line(const Line& line) override {
    static const Pattern date(R"(^\w{3} \w{3} +\d+ \d\d:\d\d:\d\d \d{4}$)");
    if (!line.text.starts_with('|')) {
      return possible_if(line.text.size() == 24 && date.find(line.text));
    }
    const bool known = read_header(line) || read_first_row(line) || read_second_row(line) ||
                       (line.continues && read_mig_or_process(line));
    // A row that is cut or wrapped gives its whole cells now, and is offered again with its rest.
    if (known && line.text.ends_with('|')) {
      return Recognition::certain;
    }
    return possible_if(known || line.continues);
  }

  void finish() override {
    // Ranks that one launcher starts have one name, and process ids close together.
    constexpr unsigned kLaunchSpread = 64;
    std::ranges::sort(processes_, {}, [](const Process& p) { return std::pair(p.name, p.user.pid); });
    const Process* before = nullptr;
    for (Process& process : processes_) {
      if (before != nullptr && before->name == process.name && process.user.pid - before->user.pid <= kLaunchSpread) {
        process.user.job = before->user.job;
      } else {
        process.user.job = fmt::format("{} {}", process.name, process.user.pid);
      }
      auto& users = host_facts().add(GpuFacts{.index = process.gpu}).users;
      if (!users) {
        users.emplace();
      }
      users->push_back(process.user);
      if (snapshot_.gpus.contains(process.gpu)) {
        snapshot_.gpus[process.gpu].programs.push_back(process.name);
      }
      before = &process;
    }
    if (!snapshot_.gpus.empty()) {
      add_usage_snapshot(host_facts(), std::exchange(snapshot_, {}));
    }
  }

 private:
  struct Process {
    unsigned gpu = 0;
    std::string name;
    GpuUser user;
  };

  bool read_header(const Line& line) {
    static const Pattern driver(R"((?:Driver|KMD) Version: *(\d[\d.]+)[ |])");
    static const Pattern cuda(R"(CUDA (?:UMD )?Version: *(\d+\.\d+)[ |])");
    if (!contains(line.text, "NVIDIA-SMI ")) {
      return false;
    }
    Facts& facts = host_facts();
    if (const Match match = driver.find(line.text)) {
      facts.driver_version = {match.text(1), line.evidence()};
    }
    if (const Match match = cuda.find(line.text)) {
      facts.driver_cuda = {match.text(1), line.evidence()};
    }
    processes_.clear();
    mig_devices_.clear();
    return true;
  }

  // Each GPU has two rows: the first has its name and address, and the second its readings.
  bool read_first_row(const Line& line) {
    static const Pattern row(
        R"(^\| *(\d+) +(.*?) +(?:On|Off|N/A|ERR!|WDDM|TCC|MCDM)\*? *\| *([0-9A-Fa-f]+:[0-9A-Fa-f:.]+|N/A|ERR!) +\S+ *\|(?: *(\S+) *\|)?)");
    const Match match = row.find(line.text);
    if (!match) {
      return false;
    }
    current_ = GpuFacts{.index = match.whole(1), .pci = PciAddress::parse(match[3])};
    GpuFacts gpu = *current_;
    gpu.listed = line.evidence();
    gpu.set(Field::ecc_dbe_volatile, match.number(4), line.evidence());
    if (match[2] == "ERR!" || match[4] == "ERR!") {
      gpu.trouble = {GpuState::failing, line.evidence()};
    }
    GpuFacts& known = host_facts().add(std::move(gpu));
    // The table cuts a long name short.
    if (match[2] != "ERR!" && (known.model.empty() || !contains(match[2], "..."))) {
      known.model = match[2];
    }
    return true;
  }

  bool read_second_row(const Line& line) {
    static const Pattern row(
        R"(^\| *(?:\d+%|N/A|ERR!) +(-?\d+C|N/A|ERR!) +(P\d+|N/A|ERR!) +(N/A|[^ /]+) */ *([^ |]+) *\|(?: *(N/A|[^ /|]+) */ *([^ |]+) *\||[^|]*\|)?(?: *(\d+)%)?)");
    const Match match = row.find(line.text);
    if (!match) {
      return false;
    }
    GpuFacts gpu = current_.value_or(GpuFacts());
    const Evidence from = line.evidence();
    gpu.set(Field::gpu_temp, leading_number(match[1]), from);
    gpu.set(Field::pstate, parse_number<double>(match[2].substr(1)), from);
    gpu.set(Field::power, leading_number(match[3]), from);
    gpu.set(Field::power_limit, leading_number(match[4]), from);
    gpu.set(Field::fb_used, leading_number(match[5]), from);
    gpu.set(Field::fb_total, leading_number(match[6]), from);
    gpu.set(Field::gpu_util, match.number(7), from);
    // ERR! for the fan or the power alone is one sensor, as on a card with a water block.
    if (match[1] == "ERR!" || match[2] == "ERR!") {
      gpu.trouble = {GpuState::failing, from};
    }
    snapshot_.set(gpu);
    host_facts().add(std::move(gpu));
    return true;
  }

  bool read_mig_or_process(const Line& line) {
    constexpr size_t kMostProcesses = 4096;
    static const Pattern mig_on(R"(^\| *\| *\| *Enabled\*? *\|$)");
    static const Pattern mig_device(R"(^\| *(\d+) +\d+ +\d+ +\d+ *\|)");
    static const Pattern process(R"(^\| *(\d+) +(?:\S+ +\S+ +)?(\d+) +(?:C|M\+C) +(.*?) +(?:\d+MiB|N/A) *\|$)");
    static const Pattern graphics(R"(^\| *(\d+) +(?:\S+ +\S+ +)?\d+ +(?:C\+)?G +.* (?:(\d+)MiB|N/A) *\|$)");
    if (current_ && mig_on.find(line.text)) {
      host_facts().add(current_.value_or(GpuFacts())).set(Field::mig_mode, 1, line.evidence());
    } else if (const Match device = mig_device.find(line.text)) {
      GpuFacts& gpu = host_facts().add(GpuFacts{.index = device.whole(1)});
      gpu.set(GpuDetail::instances, ++mig_devices_[device.whole(1)], line.evidence());
    } else if (const Match user = process.find(line.text); user && processes_.size() < kMostProcesses) {
      processes_.push_back(
          {user.whole(1).value_or(0), user.text(3), {.pid = user.whole(2).value_or(0), .from = line.evidence()}});
    } else if (const Match drawing = graphics.find(line.text)) {
      // Windows does not say how much each program holds.
      if (const auto gpu = snapshot_.gpus.find(drawing.whole(1).value_or(0)); gpu != snapshot_.gpus.end()) {
        gpu->second.graphics_mib += drawing.number(2).value_or(gpu->second.memory_mib.value_or(0));
      }
    } else {
      return false;
    }
    return true;
  }

  UsageSnapshot snapshot_;
  std::optional<GpuFacts> current_;                        // only the index and the address, from the GPU's first row
  std::map<std::optional<unsigned>, double> mig_devices_;  // their number, by GPU
  std::vector<Process> processes_;
};

}  // namespace

std::unique_ptr<Parser> make_smi_table_parser(OutputSection& section) {
  return std::make_unique<SmiTableParser>(section);
}

}  // namespace gpusleuth::paste
