// Why Slurm has drained a node, from scontrol show node, sinfo -R or slurmctld's log.

#include "base/strings/pattern.hpp"
#include "formats/paste/host/setup_messages.hpp"
#include "model/facts/setup_message.hpp"

namespace gpusleuth::paste {
namespace {

constexpr std::string_view kSlurmNodeFormat = "slurm";

class SlurmNodeParser final : public Parser {
 public:
  using Parser::Parser;

  Claim parse_line(const Line& line) override {
    static const Pattern shown(R"(^NodeName=([\w.-]{1,253}) (?:Arch|CoresPerSocket)=)");
    static const Pattern header(R"(^REASON +USER +TIMESTAMP .*NODELIST$)");
    const std::string_view text = line.text;
    const Match node = text.starts_with("NodeName=") ? shown.find(text) : Match();
    if (node) {
      node_ = node[1];
      section().facts(kSlurmNodeFormat, node_);
    }
    if ((contains(text, "gres/gpu") && read_reason(line)) || node) {
      return Claim::yes;
    }
    if (text.starts_with("REASON ") && header.find(text)) {
      return Claim::loose;
    }
    return loose_if(line.continues && contains(text, "="));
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
    add_setup_message(section().facts(kSlurmNodeFormat, node_in(line.text)), std::move(message));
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

  std::string node_;
};

}  // namespace

std::unique_ptr<Parser> make_slurm_node_parser(Section& section) { return std::make_unique<SlurmNodeParser>(section); }

}  // namespace gpusleuth::paste
