#include "formats/paste/shell_lines.hpp"

#include <nlohmann/json.hpp>

#include <algorithm>

#include "base/strings/pattern.hpp"
#include "base/strings/shape_cache.hpp"
#include "formats/text/json_nesting.hpp"

namespace gpusleuth::paste {
namespace {

constexpr std::string_view kTools =
    "nvidia-smi rocm-smi amd-smi dcgmi dmesg journalctl lspci numactl lsmod df ulimit env printenv nvcc ibstat "
    "ibstatus "
    "ibv_devices ibv_devinfo ibdev2netdev rdma ib_write_bw ib_read_bw ib_send_bw nvbandwidth p2pBandwidthLatencyTest";
constexpr std::string_view kShellWords = "sudo cat grep echo python python3 mpirun srun kubectl docker curl export";

std::string_view program_of(std::string_view command) {
  const std::string_view word = consume_word(command);
  return word.substr(word.rfind('/') + 1);
}

// Kernel messages without a time start with a device's name and a colon too.
bool is_device_name(std::string_view name) {
  static const Pattern form(
      R"(^(nvidia-.*|(eth|ib|eno|bond|docker|br-?|virbr|loop|nvme|usb|ata|sd[a-z]+|md|dm-|mlx|ipv|x|i|e|hub|tun|wlan|cni|port)\d+[a-z0-9.]*|(en|ib)[ps]\d.*|(veth|cali|lxc).*)$)");
  return form.find(name).found;
}

// A name that starts with a capital must have a hyphen, since tools print "GPU0: " and "NIC1: " themselves.
bool looks_like_host(std::string_view name) {
  static const Pattern form(R"(^(?:[a-z][a-z0-9.-]*\d[a-z0-9.-]*|\d+\.\d+\.\d+\.\d+|[A-Z][A-Za-z0-9]*-[\w.-]*\d)$)");
  static const Pattern uuid(R"(^(?:GPU|MIG)-[0-9a-fA-Fx]{8})");
  return form.find(name) && !is_device_name(name) && !uuid.find(name);
}

bool lists_host(std::string_view command, std::string_view name) {
  static const Pattern list(R"(\b(?:pdsh|clush) .*?-w ?["']?([\w.,-]+))");
  const std::string_view hosts = list.find_with_hint(command, "sh ")[1];
  return !hosts.empty() && std::ranges::count(split(hosts, ','), name) > 0;
}

// Each strip_ function removes one kind of prefix from the text, and returns whether there was one.
bool strip_host(RelayedLine& line, std::string_view command) {
  const std::string_view text = line.text;
  const size_t colon = text.substr(0, 80).find_first_of(": ");
  if (colon == text.npos || text[colon] != ':' || (colon + 1 < text.size() && text[colon + 1] != ' ')) {
    return false;
  }
  const std::string_view name = text.substr(0, colon);
  if (!line.host.empty() || !(looks_like_host(name) || lists_host(command, name))) {
    return false;
  }
  line.host = name;
  line.text.remove_prefix(std::min(colon + 2, text.size()));
  return true;
}

bool strip_task(RelayedLine& line) {
  static const Pattern task(
      R"(^(?: {0,4}(\d{1,5}):(?: |$)| *\[\d+,(\d+)\] ?<std(?:out|err)>:|\[(\d{1,5})\](?: |$)|\[pod/([^\]/]+)[^\]]*\](?: |$)))");
  static const Pattern numactl_row(R"(^ *\d+:(?: +\d{2,3})* +10(?: +\d{2,3})* *$)");
  static const Pattern gpustat_row(R"(^\[\d+\] [^|\[]+\| *(?:\d+|\?+) ?\S{0,4}C,)");
  const std::string_view text = line.text;
  const size_t mark = text.find_first_not_of("[0123456789", text.find_first_not_of(' '));
  if (!line.task.empty() || mark == text.npos || !contains(":,]p", text.substr(mark, 1))) {
    return false;
  }
  // mpirun's prefix has a comma inside brackets. This keeps the rows of a CSV table from the slower patterns.
  if (text[mark] == ',' && !contains(text.substr(0, mark), "[")) {
    return false;
  }
  const Match match = task.find(text);
  if (!match || numactl_row.find(text) || (contains(text, " MB") && gpustat_row.find(text))) {
    return false;
  }
  line.task = std::ranges::max({match[1], match[2], match[3], match[4]}, {}, &std::string_view::size);
  line.text.remove_prefix(match[0].size());
  return true;
}

// kubectl logs --timestamps prints nine decimals. A container runtime's own files may drop the zeros at their end.
bool strip_container_time(RelayedLine& line) {
  static const Pattern stamp(
      R"(^(\d{4}-\d\d-\d\dT[\d:]{8}(\.\d{1,9})?(?:Z|[+-][\d:]{5}))( std(?:out|err) [FP])?(?: |$))");
  if (!line.time.empty() || line.text.size() < 28 || line.text[10] != 'T') {
    return false;
  }
  const Match match = stamp.find(line.text);
  if (!match || (match[2].size() <= 7 && match[3].empty())) {
    return false;
  }
  line.time = match[1];
  line.text.remove_prefix(match[0].size());
  return true;
}

// Colours that have lost their escape character on the way count too.
const Pattern& escape_pattern() {
  static const Pattern escapes(
      R"(\x1b\[[0-9;?]*[ -/]*[@-~]|\x1b\][^\x07\x1b]*(?:\x07|\x1b\\)?|\x1b[()][A-Z0-9]|)"
      R"((?:\^\[)?\[[0-9]{1,2}(?:;[0-9]{1,3})*m|\xc2[\x80-\xa0]|\xe2\x80[\x87\x8b\xaf]|\xef\xbb\xbf|\x00+)");
  return escapes;
}

std::string replacement_of_escape(std::string_view escape) {
  const bool is_non_breaking_blank = escape == "\xc2\xa0" || escape == "\xe2\x80\x87" || escape == "\xe2\x80\xaf";
  if (is_non_breaking_blank) {
    return " ";
  }
  return "";
}

struct EscapePosition {
  size_t offset;
  size_t size;
};

std::vector<EscapePosition> find_escapes(std::string_view text) {
  std::vector<EscapePosition> escapes;
  for (const Match& match : escape_pattern().find_all(text)) {
    escapes.push_back({static_cast<size_t>(match[0].data() - text.data()), match[0].size()});
  }
  return escapes;
}

}  // namespace

bool is_plain(std::string_view text) {
  constexpr std::string_view kFirstBytes("\x1b\0\xc2\xe2\xef", 5);
  return std::ranges::none_of(kFirstBytes, [&](char c) { return text.find(c) != text.npos; }) &&
         !contains(text, "[0m") && !contains(text, "[4m");
}

std::string_view plain_text(std::string_view raw, std::string& buffer) {
  // A longer line could have so many escapes that remembering them would take much memory.
  constexpr size_t kLongestRememberedLine = 512;
  if (is_plain(raw)) {
    return raw;
  }
  if (raw.size() > kLongestRememberedLine) {
    buffer = escape_pattern().replace(raw, replacement_of_escape);
    return buffer;
  }
  // Ray and many loggers colour every line.
  static thread_local ShapeCache<std::vector<EscapePosition>> escapes;
  buffer.clear();
  size_t copied = 0;
  for (const auto [offset, size] : escapes.get(raw, find_escapes)) {
    buffer.append(raw.substr(copied, offset - copied)).append(replacement_of_escape(raw.substr(offset, size)));
    copied = offset + size;
  }
  return buffer.append(raw.substr(copied));
}

std::optional<std::string> docker_log_text(std::string_view line) {
  constexpr size_t kLongestRecord = size_t{128} << 10U;
  if (!line.starts_with(R"({"log":)") || line.size() > kLongestRecord || JsonNesting(line).is_too_deep()) {
    return std::nullopt;
  }
  const auto record = nlohmann::json::parse(line, nullptr, false);
  if (!record.is_object() || !record.at("log").is_string()) {
    return std::nullopt;
  }
  std::string text = record.at("log");
  text.erase(text.find_last_not_of("\r\n") + 1);
  return text;
}

std::string_view unquoted(std::string_view line) {
  // ">>>" is Python's prompt.
  while (line.starts_with('>') && !line.starts_with(">>>")) {
    line.remove_prefix(line.starts_with("> ") ? 2 : 1);
  }
  return line;
}

RelayedLine strip_relay_prefixes(std::string_view line, std::string_view command) {
  RelayedLine relayed{unquoted(line)};
  while (strip_task(relayed) || strip_container_time(relayed) || strip_host(relayed, command)) {
  }
  return relayed;
}

std::string short_host_name(std::string_view host) {
  const bool is_address = host.find_first_not_of("0123456789.") == host.npos;
  if (!is_address) {
    host = cut(host, ".").first;
  }
  if (host == "localhost") {
    return "";
  }
  return std::string(host);
}

std::string name_of_task(std::string_view task) {
  const auto number = parse_number<unsigned>(task);
  if (number) {
    return fmt::format("task {}", *number);
  }
  return std::string(task);
}

bool HostBanner::parse_line(std::string_view line) {
  static const Pattern hosts(R"(^([\w.,\[\]-]{1,200})(?: \(\d+\))?$)");
  static const Pattern outcome(
      R"(^([\w.-]{1,200}) \| (?:CHANGED|SUCCESS|FAILED) \| rc=\d+ >>$|^[\d:]{8} \[(?:SUCCESS|FAILURE)\] (?:\S+@)?([\w.-]{1,200}))");
  if (line.ends_with(">>") || contains(line.substr(0, 10), " [")) {
    if (const Match match = outcome.find(line)) {
      name_ = match.text(1) + match.text(2);
      after_rule_ = false;
      closed_ = true;
      return true;
    }
  }
  const bool is_rule = (line.size() == 15 || line.size() == 16) && line.find_first_not_of('-') == line.npos;
  closed_ = is_rule && !closed_ && !name_.empty();
  if (after_rule_ && !is_rule) {
    name_ = hosts.find(line)[1];
  } else if (!closed_) {
    name_.clear();
  }
  after_rule_ = is_rule && !closed_;
  return !name_.empty();
}

std::string_view Prompt::remote_host() const {
  // ssh without a command opens a shell, whose own prompt then names the host.
  static const Pattern ssh(
      R"(^(?:sudo +)?ssh(?: +-[46AaCfgKkNnqTtvXxY]+| +-[bcEeFIiJLlmOoPpRS] *\S+)* +(?:\S+@)?(\w[\w.-]*) +\S)");
  static const Pattern exec(
      R"(^kubectl(?: +-n +\S+| +--\S+=\S+)* +exec(?: +-[it]+| +-[nc] +\S+| +--\S+=\S+)* +(?:pod/)?(\w[\w.-]*) .*-- +\S)");
  if (command.starts_with("kubectl")) {
    return exec.find(command)[1];
  }
  return ssh.find(command)[1];
}

std::optional<Prompt> parse_prompt(std::string_view line) {
  static const Pattern user_at_host(
      R"(^(?:\([^)]*\) *)*\[?[\w.\\-]+@([\w.-]+)(?:[: ] ?[^$#%\]]*)?\]? ?[$#%](?: +(.*))?$)");
  static const Pattern bare(
      R"(^(?:\([^)]*\) *)*(?:\$|>>>|In \[\d+\]:|(?:ba|z)?sh-[\d.]+[$#]|\xe2\x9d\xaf|PS [^>]*>|[~/][^ ]* ?[$#])(?: +(.*))?$)");
  static const Pattern in_container(R"(^(?:sudo )?(?:docker|podman|nerdctl|kubectl) (?:run|exec) .* nvidia-smi)");
  // nvidia-bug-report.sh separates its parts with a row of underscores, and names each log file that it copies.
  if (line.starts_with("________") || is_fence(line) || (line.starts_with("/var/log/") && line.ends_with(':'))) {
    return Prompt{};
  }
  if (line.find_first_of("$#%>:\xe2") != std::string_view::npos) {
    if (const Match match = user_at_host.find_with_hint(line, "@")) {
      return Prompt{match[1], match[2]};
    }
    if (const Match match = bare.find(line)) {
      return Prompt{{}, match[1]};
    }
  }
  if (line.ends_with("nvidia-smi") && in_container.find(line)) {
    return Prompt{{}, line};
  }
  // These marks have other uses, so a known program must follow.
  const bool marked =
      line.starts_with("# ") || line.starts_with("+ ") || line.starts_with("% ") || line.starts_with('!');
  std::string_view command = line;
  if (marked) {
    command = trim(line.substr(1));
  }
  const std::string_view program = program_of(command);
  if (marked && (is_one_of(program, kTools) || is_one_of(program, kShellWords) || program.ends_with("_perf"))) {
    return Prompt{{}, command};
  }
  // Without any prompt, the line must be a known tool with arguments that look like its own.
  const std::string_view arguments = trim(cut(command, " ").second);
  const bool plausible = arguments.empty() || arguments.starts_with('-') || arguments.starts_with("| ") ||
                         is_one_of(cut(arguments, " ").first, "nvlink topo diag link metric monitor xgmi");
  if (plausible && is_one_of(program, kTools)) {
    return Prompt{{}, command};
  }
  return std::nullopt;
}

}  // namespace gpusleuth::paste
