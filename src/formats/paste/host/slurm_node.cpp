// Why Slurm has drained a node, from scontrol show node, sinfo -R or slurmctld's log.

#include "base/strings/pattern.hpp"
#include "formats/paste/parser_factories.hpp"
#include "model/facts/setup_message.hpp"

namespace gpusleuth::paste {
namespace {

class SlurmNodeParser final : public Parser {
 public:
  explicit SlurmNodeParser(OutputSection& output) : Parser(output, "slurm") {}

  Recognition parse_line(const Line& line) override {
    static const Pattern shown(R"(^NodeName=([\w.-]{1,253}) (?:Arch|CoresPerSocket)=)");
    static const Pattern header(R"(^REASON +USER +TIMESTAMP .*NODELIST$)");
    const std::string_view text = line.text;
    const Match node = shown.find_with_hint(text, "NodeName=");
    if (node) {
      node_ = node[1];
      host_facts(node_);
    }
    if ((contains(text, "gres/gpu") && read_reason(line)) || node) {
      return Recognition::certain;
    }
    if (text.starts_with("REASON ") && header.find(text)) {
      return Recognition::possible;
    }
    return possible_if(line.continues && contains(text, "="));
  }

 private:
  bool read_reason(const Line& line) {
    // sinfo cuts a reason at 20 characters.
    static const Pattern too_few(R"(gres/gpu\S* count (?:repor|too l)(?:[a-z ]*\((\d{1,6}) < (\d{1,6})\))?)");
    static const Pattern refused(R"(gres/gpu\S* (?:invalid GRES c|GRES (?:autodetected )?core ))");
    SetupMessage message{.from = line.evidence()};
    if (const Match counts = too_few.find(line.text)) {
      if (counts[1].empty()) {
        message.fault = SetupFault::slurm_count_cut;
      } else {
        message.fault = SetupFault::slurm_count;
      }
      message.values = {counts.text(1), counts.text(2)};
    } else if (refused.find(line.text)) {
      message.fault = SetupFault::slurm_bad_gres;
    } else {
      return false;
    }
    add_setup_message(host_facts(node_in(line.text)), std::move(message));
    return true;
  }

  // The log names a node in its sentence, sinfo at the end of the row, and scontrol some lines above.
  [[nodiscard]] std::string node_in(std::string_view text) const {
    static const Pattern logged(R"((?:Setting|on) node ([\w.-]{1,253}))");
    static const Pattern listed(R"(^gres/gpu.* \d{4}-\d\d-\d\dT[\d:]{8} +(?:\S+ +)?([\w.,\[\]-]{1,253})$)");
    for (const Pattern* pattern : {&logged, &listed}) {
      if (const Match match = pattern->find(text)) {
        return match.text(1);
      }
    }
    return node_;
  }

  std::string node_;  // the last that scontrol showed
};

}  // namespace

std::unique_ptr<Parser> make_slurm_node_parser(OutputSection& section) {
  return std::make_unique<SlurmNodeParser>(section);
}

}  // namespace gpusleuth::paste
