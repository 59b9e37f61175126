// numactl -H, lsmod, df, ulimit, env and nvcc --version.

#include "base/strings/pattern.hpp"
#include "formats/paste/parser.hpp"

namespace gpusleuth::paste {
namespace {

// Without a unit it counts blocks.
std::optional<double> df_bytes(std::string_view text, double block) {
  const size_t at = text.find_first_of("KMGTPk");
  const double unit = at == text.npos
                          ? block
                          : std::pow(1024.0, static_cast<double>(std::string_view("kKMGTP").find(text[at])) +
                                                 (text[at] == 'k' ? 1 : 0));
  std::string digits(text.substr(0, at));
  std::ranges::replace(digits, ',', '.');
  return scaled(parse_number<double>(digits), unit);
}

class SystemParser final : public Parser {
 public:
  using Parser::Parser;

  Claim parse_line(const Line& line) override {
    for (const auto read : {&SystemParser::read_numactl, &SystemParser::read_lsmod, &SystemParser::read_df,
                            &SystemParser::read_memlock, &SystemParser::read_variable, &SystemParser::read_nvcc}) {
      if (const Claim claim = (this->*read)(line); claim != Claim::no) {
        return claim;
      }
    }
    return Claim::no;
  }

 private:
  [[nodiscard]] bool ran(std::string_view programs) { return contains_any(section().command(), programs); }

  Claim read_numactl(const Line& line) {
    static const Pattern item(R"(^node (\d{1,3}) (cpus|size|free):(.*))");
    static const Pattern rest(R"(^(?:available: \d+ nodes|node distances:|node(?: +\d+)+$|\d+:(?: +\d+)+$))");
    if (const Match match = line.text.starts_with("node ") ? item.find(line.text) : Match()) {
      NumaNode& node = section().facts("numactl").numa_nodes[match.whole(1).value_or(0)];
      if (match[2] == "cpus") {
        node.has_cpus = !match[3].empty();
      } else if (const auto size = leading_number(match[3]); size && match[2] == "size") {
        node.memory_mib = {*size, line.evidence()};
      }
      return Claim::yes;
    }
    return loose_if((line.continues || line.text.starts_with("available")) && rest.find(line.text));
  }

  Claim read_lsmod(const Line& line) {
    constexpr size_t kMostModules = 4096;
    static const Pattern header(R"(^Module +Size +Used by$)");
    static const Pattern row(R"(^(\w+) +\d+ +\d+(?: +\S.*)?$)");
    in_lsmod_ = in_lsmod_ || (line.text.starts_with("Module") && header.find(line.text));
    const bool plausible =
        in_lsmod_ || ran("lsmod|/proc/modules") || line.text.starts_with("nv") || line.text.starts_with("amdgpu ");
    const Match match = plausible ? row.find(line.text) : Match();
    if (!match) {
      return loose_if(in_lsmod_ && line.text.starts_with("Module"));
    }
    auto& known = section().facts("lsmod").modules;
    auto& modules = known ? *known : known.emplace();
    if (modules.value.empty() || contains(match[1], "peer")) {
      modules.from = line.evidence();
    }
    if (modules.value.size() < kMostModules) {
      modules.value.emplace(match[1]);
    }
    return Claim::yes;
  }

  Claim read_df(const Line& line) {
    static const Pattern row(R"(^\S+ +(?:[a-z]\S* +)?(\d\S*) +\d\S* +(\d\S*) +\d+% +(/\S*)$)");
    const std::string_view text = line.text;
    if (text.starts_with("Filesystem ")) {
      if (contains(text, "Inodes")) {
        block_ = 0;
      } else if (contains(text, "1M-blocks")) {
        block_ = kBytesPerMib;
      } else {
        block_ = (contains(text, "1B-blocks") ? 1 : 1024);
      }
      if (contains(text, "1G-blocks")) {
        block_ = 1024 * kBytesPerMib;
      }
      return Claim::loose;
    }
    const Match match = contains(text, "% ") ? row.find(text) : Match();
    if (!match) {
      return Claim::no;
    }
    AppFacts& app = section().facts("df").app;
    const auto size = df_bytes(match[1], block_);
    const auto free = df_bytes(match[2], block_);
    if (match[3] == "/dev/shm" && size && free && block_ > 0) {
      app.shm_bytes = {*size, line.evidence()};
      app.shm_free_bytes = {*free, line.evidence()};
    }
    return Claim::yes;
  }

  // ulimit counts KiB, and /proc/PID/limits bytes.
  Claim read_memlock(const Line& line) {
    static const Pattern labelled(R"((?i)locked(?:-in-| )memory[^)]*?(\))? +(\d+|unlimited)\b)");
    static const Pattern asked(R"(ulimit -[SH]?l[SH]?\W*$)");
    const Match match = contains(line.text, "ocked") ? labelled.find(line.text) : Match();
    std::string_view value = match[2];
    if (!match && asked.find(section().command())) {
      value = line.text;
    }
    const auto number = parse_number<double>(value);
    if (!number && value != "unlimited") {
      return loose_if(ran("ulimit -a|/limits") || contains(line.text, "bytes, -"));
    }
    const double unit = match && match[1].empty() ? 1 : 1024;
    Evidence from = line.evidence();
    if (!match) {
      from.text = "ulimit -l: " + from.text;
    }
    section().facts("ulimit").app.memlock_bytes = {number ? *number * unit : AppFacts::kUnlimited, from};
    return Claim::yes;
  }

  Claim read_variable(const Line& line) {
    static const Pattern assignment(R"(^(?:export |declare -x )?([A-Za-z_][A-Z0-9_]*)=["']?([^"' ]*)(.*))");
    static const Pattern echoed(R"(^(?:echo "?\$\{?|printenv )(\w+)\}?"?$)");
    Match match = contains(line.text, "=") ? assignment.find(line.text) : Match();
    std::string_view value = match[2];
    if (!match) {
      match = echoed.find(section().command());
      value = line.text;
    }
    if (!is_variable_of_interest(match[1])) {
      return loose_if(match.found);
    }
    // What follows the value could be anything, and is not quoted.
    section().facts("env").app.variables[match.text(1)] = {
        std::string(value), {std::string(line.source), line.number, fmt::format("{}={}", match[1], value)}};
    return Claim::yes;
  }

  Claim read_nvcc(const Line& line) {
    static const Pattern release(R"(^Cuda compilation tools, release (\d+\.\d+))");
    if (const Match match = line.text.starts_with("Cuda comp") ? release.find(line.text) : Match()) {
      section().facts("nvcc").app.toolkit_cuda = {match.text(1), line.evidence()};
      return Claim::yes;
    }
    return loose_if(contains_any(line.text, "nvcc: NVIDIA|NVIDIA Corporation|Built on |Build cuda_"));
  }

  bool in_lsmod_ = false;
  double block_ = 1024;
};

}  // namespace

std::unique_ptr<Parser> make_system_parser(Section& section) { return std::make_unique<SystemParser>(section); }

}  // namespace gpusleuth::paste
