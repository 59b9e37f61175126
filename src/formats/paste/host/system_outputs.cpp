// numactl -H, lsmod, df, ulimit, env and nvcc --version.

#include "base/strings/pattern.hpp"
#include "formats/paste/parser_factories.hpp"

namespace gpusleuth::paste {
namespace {

// Reads a size of df. Without a unit, it counts blocks of `block_bytes`.
std::optional<double> df_bytes(std::string_view text, double block_bytes) {
  constexpr std::string_view kUnits = "KMGTP";
  const size_t at = text.find_first_of("KMGTPk");
  double unit = block_bytes;
  if (at != text.npos) {
    unit = std::pow(1024.0, static_cast<double>(kUnits.find(upper_case(text.substr(at, 1))) + 1));
  }
  std::string digits(text.substr(0, at));
  std::ranges::replace(digits, ',', '.');
  return scaled(parse_number<double>(digits), unit);
}

// Returns the size of a block in bytes, from df's heading. It is 0 if the table counts inodes.
double df_block_bytes(std::string_view heading) {
  if (contains(heading, "Inodes")) {
    return 0;
  }
  if (contains(heading, "1G-blocks")) {
    return 1024 * kBytesPerMib;
  }
  if (contains(heading, "1M-blocks")) {
    return kBytesPerMib;
  }
  if (contains(heading, "1B-blocks")) {
    return 1;
  }
  return 1024;
}

class SystemParser final : public Parser {
 public:
  using Parser::Parser;

  Recognition parse_line(const Line& line) override {
    for (const auto read : {&SystemParser::read_numactl, &SystemParser::read_lsmod, &SystemParser::read_df,
                            &SystemParser::read_memlock, &SystemParser::read_variable, &SystemParser::read_nvcc}) {
      if (const Recognition recognition = (this->*read)(line); recognition != Recognition::none) {
        return recognition;
      }
    }
    return Recognition::none;
  }

 private:
  // Whether the command above the section holds one of the texts, which bars separate.
  [[nodiscard]] bool ran(std::string_view programs) { return contains_any(section().command(), programs); }

  Recognition read_numactl(const Line& line) {
    static const Pattern item(R"(^node (\d{1,3}) (cpus|size|free):(.*))");
    static const Pattern rest(R"(^(?:available: \d+ nodes|node distances:|node(?: +\d+)+$|\d+:(?: +\d+)+$))");
    if (const Match match = item.find_with_hint(line.text, "node ")) {
      NumaNode& node = section().facts("numactl").numa_nodes[match.whole(1).value_or(0)];
      if (match[2] == "cpus") {
        node.has_cpus = !match[3].empty();
      } else if (const auto size = leading_number(match[3]); size && match[2] == "size") {
        node.memory_mib = {*size, line.evidence()};
      }
      return Recognition::certain;
    }
    return possible_if((line.continues || line.text.starts_with("available")) && rest.find(line.text));
  }

  Recognition read_lsmod(const Line& line) {
    constexpr size_t kMostModules = 4096;
    static const Pattern header(R"(^Module +Size +Used by$)");
    static const Pattern row(R"(^(\w+) +\d+ +\d+(?: +\S.*)?$)");
    in_lsmod_ = in_lsmod_ || (line.text.starts_with("Module") && header.find(line.text));
    const bool plausible =
        in_lsmod_ || ran("lsmod|/proc/modules") || line.text.starts_with("nv") || line.text.starts_with("amdgpu ");
    if (!plausible) {
      return Recognition::none;
    }
    const Match match = row.find(line.text);
    if (!match) {
      return possible_if(in_lsmod_ && line.text.starts_with("Module"));
    }
    auto& known = section().facts("lsmod").modules;
    if (!known) {
      known.emplace();
    }
    auto& modules = *known;
    if (modules.value.empty() || contains(match[1], "peer")) {
      modules.from = line.evidence();
    }
    if (modules.value.size() < kMostModules) {
      modules.value.emplace(match[1]);
    }
    return Recognition::certain;
  }

  Recognition read_df(const Line& line) {
    static const Pattern row(R"(^\S+ +(?:[a-z]\S* +)?(\d\S*) +\d\S* +(\d\S*) +\d+% +(/\S*)$)");
    const std::string_view text = line.text;
    if (text.starts_with("Filesystem ")) {
      df_block_bytes_ = df_block_bytes(text);
      return Recognition::possible;
    }
    const Match match = row.find_with_hint(text, "% ");
    if (!match) {
      return Recognition::none;
    }
    AppFacts& app = section().facts("df").app;
    const auto size = df_bytes(match[1], df_block_bytes_);
    const auto free = df_bytes(match[2], df_block_bytes_);
    if (match[3] == "/dev/shm" && size && free && df_block_bytes_ > 0) {
      app.shm_bytes = {*size, line.evidence()};
      app.shm_free_bytes = {*free, line.evidence()};
    }
    return Recognition::certain;
  }

  // ulimit counts KiB, and /proc/PID/limits bytes.
  Recognition read_memlock(const Line& line) {
    static const Pattern labelled(R"((?i)locked(?:-in-| )memory[^)]*?(\))? +(\d+|unlimited)\b)");
    static const Pattern asked(R"(ulimit -[SH]?l[SH]?\W*$)");
    const Match match = labelled.find_with_hint(line.text, "ocked");
    std::string_view value = match[2];
    if (!match && asked.find(section().command())) {
      value = line.text;
    }
    const auto number = parse_number<double>(value);
    if (!number && value != "unlimited") {
      return possible_if(ran("ulimit -a|/limits") || contains(line.text, "bytes, -"));
    }
    const bool is_in_bytes = match && match[1].empty();
    const double unit = is_in_bytes ? 1 : 1024;
    Evidence from = line.evidence();
    if (!match) {
      from.text = "ulimit -l: " + from.text;
    }
    section().facts("ulimit").app.memlock_bytes = {scaled(number, unit).value_or(AppFacts::kUnlimited), from};
    return Recognition::certain;
  }

  Recognition read_variable(const Line& line) {
    static const Pattern assignment(R"(^(?:export |declare -x )?([A-Za-z_][A-Z0-9_]*)=["']?([^"' ]*)(.*))");
    static const Pattern echoed(R"(^(?:echo "?\$\{?|printenv )(\w+)\}?"?$)");
    Match match = assignment.find_with_hint(line.text, "=");
    std::string_view value = match[2];
    if (!match) {
      match = echoed.find(section().command());
      value = line.text;
    }
    if (!is_variable_of_interest(match[1])) {
      return possible_if(match.found);
    }
    // What follows the value could be anything, and is not quoted.
    section().facts("env").app.variables[match.text(1)] = {
        std::string(value), {std::string(line.source), line.number, fmt::format("{}={}", match[1], value)}};
    return Recognition::certain;
  }

  Recognition read_nvcc(const Line& line) {
    static const Pattern release(R"(^Cuda compilation tools, release (\d+\.\d+))");
    if (const Match match = release.find_with_hint(line.text, "Cuda comp")) {
      section().facts("nvcc").app.toolkit_cuda = {match.text(1), line.evidence()};
      return Recognition::certain;
    }
    return possible_if(contains_any(line.text, "nvcc: NVIDIA|NVIDIA Corporation|Built on |Build cuda_"));
  }

  bool in_lsmod_ = false;
  double df_block_bytes_ = 1024;
};

}  // namespace

std::unique_ptr<Parser> make_system_parser(OutputSection& section) { return std::make_unique<SystemParser>(section); }

}  // namespace gpusleuth::paste
