#include "base/strings/secrets.hpp"

#include <algorithm>
#include <array>

#include "base/strings/pattern.hpp"

namespace gpusleuth {
namespace {

// In each expression, whichever capture group matches is the secret.

// How the names of secrets end. It must not match "max_tokens", "tokenizer" or InfiniBand's "pkey".
constexpr std::string_view kName =
    R"((?:token|secret|passw(?:or)?d|passphrase|credentials?|(?:api|access|secret|private|account)[_-]?key))";

// A quote may be escaped, as inside a JSON string.
constexpr std::string_view kQuote = R"((?:\\?["'])?)";
// A value in double quotes, in single quotes, or bare.
constexpr std::string_view kValue =
    R"((?:\\?"([^\s"\\,:}\]][^"\\\n]*)|'([^\s',:}\]][^'\n]*)|([^\s"'<\\=-][^\s"'<\\]*)))";

// Tokens that are known by their prefix, whatever stands before them.
constexpr std::string_view kShapes =
    R"(\b((?:hf|api_org|gh[pousr])_[A-Za-z0-9]{20,}|(?:github_pat_|glpat-|sk-|nvapi-|wandb_v1_|dckr_pat_|xox[a-z]-|)"
    R"(AIza|ya29\.|pypi-AgE)[\w-]{20,}|(?:AKIA|ASIA)[A-Z0-9]{16}|dapi[0-9a-f]{32}|eyJ[\w-]{8,}\.eyJ[\w.-]+))";

std::string whole_expression() {
  // Whatever follows one of these is a secret.
  const std::string labels = join(
      std::array{
          fmt::format(R"((?:{}|[_?&-]key|[?&]sig|[?&-]signature)(?:=| = ))", kName),
          fmt::format(R"((?:^|[\s"'])--?(?:[\w.-]*(?:{}|[_-]key)|key)(?:{},)?[ \t]+)", kName, kQuote),
          fmt::format(R"(passw(?:or)?d{}:[ \t]*)", kQuote),
          // curl's user and password.
          fmt::format(R"((?:^|[\s"'])(?:-u|--user)(?:{0},)?[ \t]+{0}[a-z][\w.@-]*:)", kQuote),
          fmt::format(R"(authorization{0}[:=][ \t]*(?:{0}(?:bearer|basic|token|negotiate) +)?)", kQuote),
      },
      "|");
  // These stand in plain sentences too, so only a long word after them counts.
  const std::string weak_labels =
      fmt::format(R"((?:{0}|[_-]key){1}:[ \t]*{1}|\bbearer +|\bwandb login +|\bkey={1})", kName, kQuote);
  // Where such a word ends a longer name or stands in quotes, a short value counts too, unless it is a short number, as
  // in "ms_per_token: 35.2".
  const std::string setting =
      fmt::format(R"((?i:(?:[_-]{0}{1}|["']{0}\\?["']|api[_-]?key{1}):[ \t]*{1})({2}*(?:[A-Za-z]|\d{{6}}){2}*))", kName,
                  kQuote, R"([^\s"'<\\,}])");
  return fmt::format(R"((?i:{}){}|{}|(?i:{})([\w.~+/=-]{{12,}})|://[^\s/:@"']*:([^\s/"']+)@|{})", labels, kValue,
                     setting, weak_labels, kShapes);
}

const Pattern& secret_pattern() {
  // Never destroyed, because other threads may log while the program exits.
  static const Pattern* const pattern = new Pattern(whole_expression());  // NOLINT(cppcoreguidelines-owning-memory)
  return *pattern;
}

// A quick test that spares most names of hosts and jobs the regular expression. Every label ends in one of these
// characters, and every token of a known shape is longer.
bool is_short_word(std::string_view text) {
  constexpr size_t kShortestShape = 16;
  return text.size() < kShortestShape &&
         std::ranges::none_of(text, [](char c) { return c == '=' || c == ':' || c == ' ' || c == '\t'; });
}

}  // namespace

bool holds_secret(std::string_view text) { return !is_short_word(text) && secret_pattern().find(text).found; }

std::string mask_secrets(std::string_view text) {
  if (is_short_word(text)) {
    return std::string(text);
  }
  return secret_pattern().replace(text, [](std::string_view /*secret*/) { return "***"; });
}

}  // namespace gpusleuth
