#include "cli/help/man_page.hpp"

#include <fmt/core.h>

#include "base/text.hpp"
#include "base/version.hpp"

namespace gpusleuth {
namespace {

// Plain quotes and dashes must stay so, for examples to be pasted.
std::string roff(std::string_view text) {
  std::string escaped;
  if (text.starts_with('.')) {
    escaped = "\\&";
  }
  for (const char c : text) {
    if (c == '\\') {
      escaped += "\\e";
    } else if (c == '\'') {
      escaped += "\\(aq";
    } else if (c == '-') {
      escaped += "\\-";
    } else {
      escaped += c;
    }
  }
  return escaped;
}

std::string roff_flag(const Flag& flag) {
  std::string text = ".TP\n";
  if (flag.has_letter()) {
    text += fmt::format(R"(\fB\-{}\fR, )", flag.alias);
  }
  text += fmt::format(R"(\fB\-\-{}\fR)", roff(flag.name));
  if (!flag.is_switch()) {
    text += fmt::format(" \\fI{}\\fR", roff(flag.value_name));
  }
  text += fmt::format("\n{}.\n", roff(flag.help));
  if (!flag.variables.empty()) {
    text += fmt::format("Variable: \\fB{}\\fR.\n", join(split_words(flag.variables), "\\fR or \\fB"));
  }
  return text;
}

// An indented line is an example, or a row of a table. Its explanation follows two blanks.
std::string roff_footer(std::string_view footer) {
  std::string text;
  bool in_paragraph = false;
  for (const std::string_view line : split_lines(footer)) {
    const bool is_prose = !line.empty() && !line.starts_with(' ');
    if (is_prose) {
      if (!in_paragraph) {
        text += ".PP\n";
      }
      text += roff(line) + "\n";
    } else if (!trim(line).empty()) {
      const auto [example, meaning] = cut(trim(line), "  ");
      text += fmt::format(".TP\n\\fB{}\\fR\n", roff(example));
      if (meaning.empty()) {
        text += "\\&\n";
      } else {
        text += roff(trim(meaning)) + "\n";
      }
    }
    in_paragraph = is_prose;
  }
  return text;
}

constexpr std::string_view kManStart = R"(.SH NAME
gpusleuth \- watch and diagnose GPU machines, and explain slow jobs
.SH SYNOPSIS
.nf
)";

constexpr std::string_view kManDescription = R"(.B gpusleuth \-\-version
.fi
.SH DESCRIPTION
One program for NVIDIA and AMD GPU machines, with a section below for each command.
Flags without a command mean \fBserve\fR, as does calling it by the name \fBdcgm\-exporter\fR.
A flag overrides its variable.
Bad usage ends with status 3.
)";

constexpr std::string_view kManEnd = R"(.SH FILES
.TP
.I /etc/default/gpusleuth
Settings of the systemd service.
.TP
.I /var/lib/gpusleuth
The service's history, and root's counters and acknowledgements.
.TP
.I \(ti/.local/state/gpusleuth
The same, for users other than root.
.SH SEE ALSO
The pages in \fIshare/doc/gpusleuth\fR, and the alert rules, dashboards and Slurm examples in
\fIshare/gpusleuth\fR, both under the prefix of the installation.
)";

}  // namespace

std::string man_page(std::span<const Command> commands) {
  std::string text = fmt::format(".TH GPUSLEUTH 1 \"\" \"gpusleuth {}\"\n.nh\n.ad l\n{}", version(), kManStart);
  for (const Command& command : commands) {
    text += fmt::format(R"(\fBgpusleuth {}\fR [\fIOPTIONS\fR])", roff(command.name));
    if (command.operands.empty()) {
      text += "\n";
    } else {
      text += fmt::format(" [\\fI{}\\fR...]\n", command.operand_name());
    }
  }
  text += kManDescription;
  for (const Command& command : commands) {
    text += fmt::format(".SH GPUSLEUTH {}\n{}.\n", roff(upper_case(command.name)), roff(command.summary));
    if (!command.operands.empty()) {
      text += fmt::format(".TP\n.I {}\n{}.\n", command.operand_name(), roff(command.operands));
    }
    for (const Flag& flag : command.listed_flags()) {
      text += roff_flag(flag);
    }
    text += roff_footer(command.footer);
  }
  return text.append(kManEnd);
}

}  // namespace gpusleuth
