#include "model/jobs/log_signature.hpp"

namespace gpusleuth {
namespace {

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are enumerators.
#define MATCH(phrases, pattern, captures, role, ends, id, blame, retry, summary, action) \
  LogSignature{phrases,                                                                  \
               pattern,                                                                  \
               captures,                                                                 \
               LogSignature::Role::role,                                                 \
               LogSignature::Ends::ends,                                                 \
               FindingId::id,                                                            \
               Blame::blame,                                                             \
               LogSignature::Retry::retry,                                               \
               summary,                                                                  \
               action},
#define PHRASES(phrases, ...) MATCH(phrases, "", "", __VA_ARGS__)
#define MARKER(phrases, pattern, role) MATCH(phrases, pattern, "", role, maybe, job_failed, nobody, unknown, "", "")
// NOLINTEND(bugprone-macro-parentheses)

constexpr std::array kSignatures{
#include "model/jobs/log_signatures.inc"
};

#undef MATCH
#undef PHRASES
#undef MARKER

}  // namespace

std::span<const LogSignature> log_signatures() { return kSignatures; }

}  // namespace gpusleuth
