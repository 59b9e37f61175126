#include "store/redactor.hpp"

#include <arpa/inet.h>

#include <algorithm>
#include <cstdlib>

#include "base/strings/pattern.hpp"

namespace gpusleuth {
namespace {

// As names these identify nobody, and replacing them would garble the tools' own words.
constexpr std::string_view kCommonWords =
    "root nobody admin user ubuntu nvidia amd gpu cuda node host localhost localdomain test linux";

bool is_address(int family, std::string_view text) {
  std::array<unsigned char, 16> bytes{};
  return inet_pton(family, std::string(text).c_str(), bytes.data()) == 1;
}

// Where the kernel and nvidia-smi name a process. In each expression, the group that takes part is the name. The kernel
// cuts a name to 15 characters, which may be blanks.
std::span<const Pattern> process_places() {
  static const std::array<Pattern, 6> places{
      // NVIDIA's driver and amdgpu.
      Pattern(R"(pid=\d+, name=([^,\n]+)|the client '([^'\n]+)'|(?:[Pp]rocess|thread) (\S.{0,15}?) [pt]id \d)"),
      // The OOM killer, and its table of tasks.
      Pattern(R"((?m)(?:^|\] |kernel: )([^\]\n]{1,16}) invoked oom-killer|process \d+ \((.{1,16}?)\)(?:[ ,]|$)|)"
              R"(,task=([^,\n]+)|\[ *\d+\](?: +-?\d+){7,} +(\S.*))"),
      // Stack dumps, hung tasks and lock-ups.
      Pattern(R"(Comm: (?:(.{1,16}?) (?:Kdump|Not tainted|Tainted)|(\S+))|task (.{1,16}?):\d+ blocked|)"
              R"(task:(.{1,16}?) +state:|stuck for \d+s! \[(.{1,16}):\d+\])"),
      // Crashes, and the audit log.
      Pattern(R"re((?m)(?:^|\] |kernel: |traps: )([^\]\n]{1,16})\[\d+\]:? (?:segfault|trap |general protection)|)re"
              R"re(error[ :]\w+ in ([^\[\n]+)\[|\b(?:comm|exe)="([^"\n]+)")re"),
      // nvidia-smi's table.
      Pattern(R"((?m)^\| +\d+ +(?:\S+ +\S+ +)?\d+ +[CGMO](?:\+[CG])* +(\S.*?) +(?:\d+MiB|N/A) *\|)"),
      // nvidia-smi -q, as text and as XML.
      Pattern(R"(Process ID +: \d+\s+(?:Type +: \S+\s+)?Name +: (\S.*)|<process_name>([^<]+)<)"),
  };
  return places;
}

// Whether the name can be replaced wherever it stands, without garbling the tools' own words and commands.
bool is_distinctive_program(std::string_view name) {
  static const Pattern plain(R"(^(?:[a-z]{0,7}|[^a-z]*|.{0,3})$)");
  static const Pattern of_system(
      R"(^(?:nv|amd|roc|dcgm|cuda|nccl|gpusleuth|ib|rdma|mlx|python|systemd|journal|kworker|swapper|modprobe|lib|process-)|_perf$)");
  return !plain.find(name) && !of_system.find(name) && !is_one_of(name, kCommonWords);
}

}  // namespace

std::string hide_process_names(std::string text) {
  for (const Pattern& place : process_places()) {
    text = place.replace(text, [](std::string_view /*name*/) { return std::string("***"); });
  }
  return text;
}

Redactor::Redactor(const Folder& root) {
  constexpr unsigned kFirstUidOfPerson = 1000;
  learn_host(root.text("proc/sys/kernel/hostname"));
  const std::string hosts = root.text("etc/hosts");
  for (const std::string_view line : split_lines(hosts)) {
    const auto words = split_words(cut(line, "#").first);
    for (size_t at = 1; at < words.size(); ++at) {
      if (!words[at].starts_with("ip6-")) {
        learn_host(words[at]);
      }
    }
  }
  const std::string accounts = root.text("etc/passwd");
  for (const std::string_view line : split_lines(accounts)) {
    if (const auto fields = split(line, ':');
        fields.size() > 2 && parse_number<unsigned>(fields[2]) >= kFirstUidOfPerson) {
      learn_user(fields[0]);
    }
  }
  for (const char* variable : {"USER", "LOGNAME", "SUDO_USER"}) {
    if (const char* name = std::getenv(variable)) {
      learn_user(name);
    }
  }
}

size_t Redactor::number_for(std::string_view kind, std::string_view original) {
  auto& numbers = numbers_[std::string(kind)];
  return numbers.try_emplace(lower_case(original), numbers.size() + 1).first->second;
}

// Returns a stand-in with the original's length and separators: all zeros, but for its number at the end. The spellings
// with and without separators get the same number.
std::string Redactor::same_form(std::string_view original) {
  std::string form(original);
  size_t skip = 0;
  if (form.starts_with("0x")) {
    skip = 2;
  }
  std::string digits = form.substr(skip);
  std::erase_if(digits, [](unsigned char c) { return std::isalnum(c) == 0; });
  size_t number = 0;
  if (digits.find_first_not_of('0') != std::string::npos) {
    number = number_for("serial", digits);
  }
  for (size_t at = form.size(); at-- > skip;) {
    if (std::isalnum(static_cast<unsigned char>(form[at])) != 0) {
      form[at] = static_cast<char>('0' + (number % 10));
      number /= 10;
    }
  }
  return form;
}

void Redactor::learn_host(std::string_view name) {
  const std::string first = lower_case(cut(name, ".").first);
  if (first.size() > 1 && !is_one_of(first, kCommonWords) && !parse_number<double>(first)) {
    words_.try_emplace(first, fmt::format("host-{}", number_for("host", first)));
  }
  if (const std::string domain = lower_case(cut(name, ".").second);
      contains(domain, ".") && !is_address(AF_INET, name)) {
    words_.try_emplace(domain, "example.invalid");
  }
}

void Redactor::learn_user(std::string_view name) {
  if (name.size() > 1 && !is_one_of(name, kCommonWords)) {
    words_.try_emplace(lower_case(name), fmt::format("user-{}", number_for("user", name)));
  }
}

void Redactor::learn_serial(std::string_view serial) {
  constexpr size_t kShortestSerial = 6;
  if (serial.starts_with("0x")) {
    serial = serial.substr(2);
  }
  if (serial.size() >= kShortestSerial && serial.find_first_of("123456789") != std::string_view::npos) {
    words_.try_emplace(lower_case(serial), same_form(serial));
  }
}

std::string Redactor::learn_process(std::string_view name) {
  // A process has one stand-in, whether its path and arguments are shown or not.
  const std::string_view path = cut(name, " ").first;
  const std::string program = lower_case(path.substr(path.rfind('/') + 1));
  std::string stand_in = fmt::format("process-{}", number_for("process", program));
  if (is_distinctive_program(program)) {
    words_.try_emplace(program, stand_in);
  }
  return stand_in;
}

std::string Redactor::without_process_names(std::string text) {
  for (const Pattern& place : process_places()) {
    text = place.replace(text, [&](std::string_view name) { return learn_process(name); });
  }
  return text;
}

void Redactor::learn_from(std::string_view text) {
  static const Pattern serial(
      R"re((?i)(?:serial(?:[ _]?num(?:ber)?)?|unique[ _]id|guid|\bpdi|\bwwn)"?\s*[:=> (][ \t"]*([0-9a-z][\w:-]*))re");
  static const Pattern home(R"re((?:/(?:home|users|Users|scratch)/|\bacct=")([\w.-]+))re");
  static const Pattern mac_name(R"(\b(?:en|wl)x([0-9a-f]{12})\b)");
  static const Pattern full_name(R"((?i)(?:server |//|hostname=)([a-z][\w-]*(?:\.[\w-]+)+\.[a-z]{2,}))");
  static const Pattern server(R"re((?:server ([\w.-]+) (?:not responding|OK)|[Hh]ostname(?: set to <|=")([\w.-]+)))re");
  for (const Match& match : serial.find_all(text)) {
    learn_serial(match[1]);
  }
  for (const Match& match : mac_name.find_all(text)) {
    words_.try_emplace(match.text(0), match.text(0).substr(0, 3) + same_form(match[1]));
  }
  for (const Match& match : full_name.find_all(text)) {
    // The drivers' messages link to their makers' sites.
    if (!match[1].starts_with("www.") && !contains_any(match[1], "nvidia.com|amd.com|kernel.org")) {
      learn_host(match[1]);
    }
  }
  for (const Match& match : home.find_all(text)) {
    learn_user(match[1]);
  }
  for (const Match& match : server.find_all(text)) {
    learn_host(match.text(1) + match.text(2));  // only one of the two groups matches
  }
  without_process_names(std::string(text));
}

std::string Redactor::redact(std::string_view text) {
  static const Pattern boot_line(R"((?i)(?:kernel )?command line: (.*))");
  static const Pattern identifier(
      R"((?i)\b(?:[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}|[0-9a-f]{2}(?:[:-][0-9a-f]{2}){5,}|[0-9a-f]{4}(?::[0-9a-f]{4}){3,7})\b)");
  static const Pattern dotted(R"(\d+(?:\.\d+){3,})");
  static const Pattern colons(R"((?i)\b[0-9a-f]{1,4}(?::{1,2}[0-9a-f]{1,4})+\b(?:::)?)");
  std::string out = boot_line.replace(text, [](std::string_view /*line*/) { return "(redacted)"; });
  out = without_process_names(std::move(out));
  out = identifier.replace(out, [&](std::string_view found) { return same_form(found); });
  out = dotted.replace(out, [&](std::string_view whole) {
    // A fifth part may be a port. A firmware's version has short ones.
    const size_t last = whole.rfind('.');
    std::string_view found = whole;
    if (std::ranges::count(whole, '.') == 4 && whole.size() - last > 3) {
      found = whole.substr(0, last);
    }
    if (!is_address(AF_INET, found) || found.starts_with("127.") || found.starts_with("0.") ||
        found.starts_with("255.")) {
      return std::string(whole);
    }
    // This range is reserved for tests.
    const size_t number = number_for("address", found);
    return fmt::format("198.18.{}.{}{}", number / 250 % 250, (number % 250) + 1, whole.substr(found.size()));
  });
  out = colons.replace(out, [&](std::string_view found) {
    if (is_address(AF_INET6, found) && !found.starts_with("0000:")) {
      return fmt::format("2001:db8::{:x}", number_for("address", found));
    }
    return std::string(found);
  });

  return replace_known_words(out);
}

// At each place, replaces the longest known word that starts and ends at the edge of a run of letters and digits.
std::string Redactor::replace_known_words(std::string_view text) const {
  const std::string lower = lower_case(text);
  const auto is_inside = [&](size_t at) {
    return at < lower.size() && std::isalnum(static_cast<unsigned char>(lower[at])) != 0;
  };
  const auto longest_word_at = [&](size_t at) {
    auto best = words_.end();
    const bool starts_word =
        is_inside(at) && (at == 0 || !is_inside(at - 1) || (at >= 2 && lower.compare(at - 2, 2, "0x") == 0));
    if (!starts_word) {
      return best;
    }
    const std::string_view rest = std::string_view(lower).substr(at);
    const std::string_view start = rest.substr(0, 2);
    for (auto known = words_.lower_bound(start); known != words_.end() && known->first.starts_with(start); ++known) {
      if (rest.starts_with(known->first) && !is_inside(at + known->first.size())) {
        best = known;
      }
    }
    return best;
  };
  std::string result;
  for (size_t at = 0; at < text.size();) {
    if (const auto word = longest_word_at(at); word != words_.end()) {
      result += word->second;
      at += word->first.size();
    } else {
      result += text[at++];
    }
  }
  return result;
}

}  // namespace gpusleuth
