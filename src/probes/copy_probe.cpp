#include "probes/copy_probe.hpp"

#include <algorithm>
#include <array>
#include <functional>
#include <set>
#include <span>

#include "base/text.hpp"
#include "probes/cuda_driver.hpp"
#include "probes/gpu_locality.hpp"

namespace gpusleuth {
namespace {

using Address = CudaDriver::Address;
using Handle = CudaDriver::Handle;
using Copy = std::function<int()>;

// A round takes about this long, which hides the cost of starting a copy.
constexpr double kRoundSeconds = 0.1;
constexpr double kMostCopies = 256;
constexpr int kRounds = 3;

struct CudaError {
  int code;
};

void check(int code) {
  if (code != 0) {
    throw CudaError{code};
  }
}

// These lines are parsed back, also from old bundles, so their wording is fixed.
void print_probe_line(std::string_view path, std::string_view text) {
  (void)write_standard_output(fmt::format("{}: {}\n", path, text));
}

// SplitMix64: every bit varies, and no word is like another, so misplaced data shows too.
uint64_t pattern(uint64_t seed, size_t at) {
  uint64_t word = ((seed << 32U) + at + 1) * 0x9E3779B97F4A7C15U;
  word = (word ^ (word >> 30U)) * 0xBF58476D1CE4E5B9U;
  return word ^ (word >> 27U);
}

struct Gpu {
  unsigned number = 0;
  int device = 0;
  std::string name;  // "GPU 3"
  std::string bus_id;
  Handle context = nullptr;
  Handle start = nullptr;
  Handle stop = nullptr;
  Address source = 0;
  Address target = 0;
  bool holds_pattern = false;  // in `source`, and it came back whole
};

// What it allocates on the GPUs is freed by the end of the process.
class Probe {
 public:
  Probe(const CudaDriver& cuda, const ProbeRequest& request) : cuda_(cuda), request_(request) {}

  void run() {
    attempt("the start of CUDA", [&] {
      list_gpus();
      return "";
    });
    for (Gpu& gpu : gpus_) {
      if (request_.kind == "memory") {
        probe_memory(gpu);
      } else if (request_.kind == "host") {
        probe_host(gpu);
      } else {
        std::ranges::for_each(gpus_, [&](Gpu& other) { probe_pair(gpu, other); });
      }
    }
  }

 private:
  // Runs `work`, and prints its result or CUDA's error. The line before it lets the parent see where a hang is.
  void attempt(const std::string& path, const std::function<std::string()>& work) {
    // After one of these, every call of the process fails alike, whatever its GPU.
    constexpr std::array kSticky{214, 220, 226, 700, 702, 719};
    if (is_spoiled_) {
      return;
    }
    print_probe_line(path, "started");
    try {
      if (const std::string result = work(); !result.empty()) {
        print_probe_line(path, result);
      }
    } catch (const CudaError& error) {
      is_spoiled_ = std::ranges::count(kSticky, error.code) > 0;
      const char* name = nullptr;
      if (cuda_.error_name(error.code, &name) != 0) {
        name = "unknown";
      }
      print_probe_line(path, fmt::format("CUDA error {}, {}", error.code, name));
    }
  }

  void list_gpus() {
    constexpr int kInvalidDevice = 101;
    int count = 0;
    check(cuda_.init(0));
    check(cuda_.count(&count));
    // If CUDA shows other GPUs than we expect, our numbers would name the wrong ones.
    if (static_cast<size_t>(count) != request_.gpus.size()) {
      throw CudaError{kInvalidDevice};
    }
    std::vector<Gpu> gpus;
    for (const unsigned number : request_.gpus) {
      Gpu gpu{.number = number, .name = fmt::format("GPU {}", number)};
      std::array<char, 128> text{};
      check(cuda_.device(&gpu.device, static_cast<int>(gpus.size())));
      check(cuda_.bus_id(text.data(), text.size(), gpu.device));
      gpu.bus_id = from_c_array(text);
      check(cuda_.name(text.data(), text.size(), gpu.device));
      (void)write_standard_output(fmt::format("{} is a {}\n", gpu.name, from_c_array(text)));
      gpus.push_back(std::move(gpu));
    }
    gpus_ = std::move(gpus);
  }

  // Makes the GPU's context current. The first call also creates its events and buffers.
  void enter(Gpu& gpu) const {
    if (gpu.context == nullptr) {
      check(cuda_.retain_context(&gpu.context, gpu.device));
    }
    check(cuda_.set_context(gpu.context));
    for (Handle* event : {&gpu.start, &gpu.stop}) {
      if (*event == nullptr) {
        check(cuda_.create_event(event, 0));
      }
    }
    for (Address* buffer : {&gpu.source, &gpu.target}) {
      if (*buffer == 0) {
        check(cuda_.allocate(buffer, request_.bytes));
      }
    }
  }

  void pin_host_memory() {
    constexpr unsigned kForAllContexts = 1;
    void* memory = std::exchange(host_, {}).data();
    if (memory != nullptr) {
      check(cuda_.free_host(memory));
    }
    check(cuda_.allocate_host(&memory, request_.bytes, kForAllContexts));
    host_ = {static_cast<uint64_t*>(memory), request_.bytes / sizeof(uint64_t)};
  }

  // Leaves the GPU's pattern in the host's buffer and in the GPU's source.
  void upload(Gpu& gpu) {
    if (host_.empty()) {
      pin_host_memory();
    }
    for (size_t at = 0; at < host_.size(); ++at) {
      host_[at] = pattern(gpu.number, at);
    }
    check(cuda_.copy_in(gpu.source, host_.data(), request_.bytes, nullptr));
    check(cuda_.synchronize());
  }

  void clear(Address buffer) const {
    check(cuda_.fill(buffer, 0, request_.bytes / 4));
    check(cuda_.synchronize());
  }

  // Describes how the host's buffer differs from the owner's pattern. Empty if it does not.
  [[nodiscard]] std::string compare(const Gpu& owner) const {
    size_t wrong = 0;
    size_t first = 0;
    for (size_t at = 0; at < host_.size(); ++at) {
      if (host_[at] != pattern(owner.number, at) && wrong++ == 0) {
        first = at;
      }
    }
    if (wrong == 0) {
      return "";
    }
    return fmt::format("corrupt in {} of {} words; at byte {} it has {:016x} for {:016x}", wrong, host_.size(),
                       first * sizeof(uint64_t), host_[first], pattern(owner.number, first));
  }

  std::string verify(Address buffer, const Gpu& owner) {
    std::ranges::fill(host_, 0);
    check(cuda_.copy_out(host_.data(), buffer, request_.bytes, nullptr));
    check(cuda_.synchronize());
    return compare(owner);
  }

  // Puts the GPU's pattern into its source buffer, once, and returns whether it arrived intact. Data that is wrong
  // already must not be blamed on the path that it takes next.
  bool prepare(Gpu& gpu) {
    if (!gpu.holds_pattern && !prepared_.contains(gpu.number)) {
      prepared_.insert(gpu.number);
      attempt("host to " + gpu.name, [&] {
        enter(gpu);
        upload(gpu);
        std::string wrong = verify(gpu.source, gpu);
        gpu.holds_pattern = wrong.empty();
        return wrong;
      });
    }
    return gpu.holds_pattern;
  }

  [[nodiscard]] double seconds_each(const Gpu& gpu, int copies, const Copy& copy) const {
    check(cuda_.record_event(gpu.start, nullptr));
    for (int done = 0; done < copies; ++done) {
      check(copy());
    }
    check(cuda_.record_event(gpu.stop, nullptr));
    check(cuda_.await_event(gpu.stop));
    float milliseconds = 0;
    check(cuda_.elapsed_ms(&milliseconds, gpu.start, gpu.stop));
    return std::max(static_cast<double>(milliseconds) / 1000 / copies, 1e-9);
  }

  [[nodiscard]] int copies_a_round(const Gpu& gpu, const Copy& copy) const {
    return static_cast<int>(std::clamp(kRoundSeconds / seconds_each(gpu, 1, copy), 1.0, kMostCopies));
  }

  // The best of some rounds, since the first may find the clocks and the link still asleep.
  [[nodiscard]] double best_seconds(const Gpu& gpu, const Copy& copy) const {
    double best = seconds_each(gpu, 1, copy);
    for (int round = 0; round < kRounds; ++round) {
      best = std::min(best, seconds_each(gpu, copies_a_round(gpu, copy), copy));
    }
    return best;
  }

  [[nodiscard]] double bandwidth(const Gpu& gpu, const Copy& copy) const {
    return static_cast<double>(request_.bytes) / best_seconds(gpu, copy) / 1e9;
  }

  void probe_memory(Gpu& gpu) {
    if (!prepare(gpu)) {
      return;
    }
    attempt(fmt::format("{0} to {0}", gpu.name), [&] {
      clear(gpu.target);
      // Each byte is read and written.
      const double measured =
          2 * bandwidth(gpu, [&] { return cuda_.copy_within(gpu.target, gpu.source, request_.bytes, nullptr); });
      int kilohertz = 0;
      int bits = 0;
      (void)cuda_.attribute(&kilohertz, CudaDriver::kMemoryClockKhz, gpu.device);
      (void)cuda_.attribute(&bits, CudaDriver::kMemoryBusBits, gpu.device);
      const double peak = 2.0 * kilohertz * bits / 8 / 1e6;
      if (std::string wrong = verify(gpu.target, gpu); !wrong.empty()) {
        return wrong;
      }
      std::string result = fmt::format("{:.1f} GB/s", measured);
      if (peak > 0) {
        result += fmt::format(", of {:.0f} by its clock", peak);
      }
      return result;
    });
  }

  // Reads the PCIe link while copies are queued, since an idle link lowers its speed.
  void read_link(const Gpu& gpu, const LinkReader& reader, const Copy& copy) const {
    for (int left = 3 * copies_a_round(gpu, copy); left > 0; --left) {
      check(copy());
    }
    const auto link = reader.read();
    if (link && cuda_.query_stream(nullptr) == CudaDriver::kNotReady) {
      const std::string path = "host to " + gpu.name;
      print_probe_line(path, fmt::format("under load its link is Gen{} x{}", link->generation, link->width));
      print_probe_line(path, "started");
    }
    check(cuda_.synchronize());
  }

  void probe_host(Gpu& gpu) {
    if (!bind_near_gpu(request_.root, gpu.bus_id)) {
      (void)write_standard_output(fmt::format("{} is skipped: this process may not run on its NUMA node\n", gpu.name));
      return;
    }
    const LinkReader reader(gpu.bus_id);
    attempt("host to " + gpu.name, [&] {
      enter(gpu);
      pin_host_memory();
      upload(gpu);
      const Copy copy = [&] { return cuda_.copy_in(gpu.source, host_.data(), request_.bytes, nullptr); };
      const double measured = bandwidth(gpu, copy);
      read_link(gpu, reader, copy);
      std::string wrong = verify(gpu.source, gpu);
      gpu.holds_pattern = wrong.empty();
      if (wrong.empty()) {
        return fmt::format("{:.1f} GB/s", measured);
      }
      return wrong;
    });
    if (gpu.holds_pattern) {
      attempt(gpu.name + " to host", [&] {
        const double measured =
            bandwidth(gpu, [&] { return cuda_.copy_out(host_.data(), gpu.source, request_.bytes, nullptr); });
        std::string wrong = compare(gpu);
        if (wrong.empty()) {
          return fmt::format("{:.1f} GB/s", measured);
        }
        return wrong;
      });
    }
  }

  void enable_peer_access(Gpu& one, Gpu& other) const {
    constexpr int kAlreadyEnabled = 704;
    for (const auto& [from, to] : {std::pair(&other, &one), {&one, &other}}) {
      enter(*from);
      if (const int code = cuda_.enable_peer(to->context, 0); code != kAlreadyEnabled) {
        check(code);
      }
    }
  }

  // A GPU may have only eight peers at a time, so each pair is disabled again after its test.
  void disable_peer_access(Gpu& one, Gpu& other) const {
    for (const auto& [from, to] : {std::pair(&other, &one), {&one, &other}}) {
      enter(*from);
      check(cuda_.disable_peer(to->context));
    }
  }

  void probe_pair(Gpu& from, Gpu& to) {
    if (&from == &to || !prepare(from) || !prepare(to)) {
      return;
    }
    attempt(fmt::format("{} to {}", from.name, to.name), [&] {
      int there = 0;
      int back = 0;
      check(cuda_.can_access_peer(&there, from.device, to.device));
      check(cuda_.can_access_peer(&back, to.device, from.device));
      const bool direct = there != 0 && back != 0;
      enter(to);
      clear(to.target);
      if (direct) {
        enable_peer_access(from, to);
      } else {
        enter(from);
      }
      const auto copy_of = [&](size_t bytes) {
        return [&, bytes] { return cuda_.copy_peer(to.target, to.context, from.source, from.context, bytes, nullptr); };
      };
      const double measured = bandwidth(from, copy_of(request_.bytes));
      const double latency = best_seconds(from, copy_of(sizeof(uint64_t))) * 1e6;
      if (direct) {
        disable_peer_access(from, to);
      }
      enter(to);
      if (std::string wrong = verify(to.target, from); !wrong.empty()) {
        return wrong;
      }
      std::string result = fmt::format("{:.1f} GB/s, {:.1f} us", measured, latency);
      if (!direct) {
        result += ", through the host";
      }
      return result;
    });
  }

  const CudaDriver& cuda_;
  const ProbeRequest& request_;
  std::vector<Gpu> gpus_;
  std::set<unsigned> prepared_;
  std::span<uint64_t> host_;  // pinned memory
  bool is_spoiled_ = false;   // an error has made the process unable to use CUDA
};

}  // namespace

Status run_copy_probe(const ProbeRequest& request) {
  return CudaDriver::load().map([&](const CudaDriver& cuda) {
    (void)write_standard_output(
        fmt::format("Probing {} of {} GPUs through CUDA\n", request.gpus.size(), request.gpus_in_node));
    Probe(cuda, request).run();
  });
}

}  // namespace gpusleuth
