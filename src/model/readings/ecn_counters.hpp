#pragma once

#include <string_view>

namespace gpusleuth {

// The files in a RoCE port's hw_counters that count what ECN has told it: packets that a switch marked on their way
// here, and the notices by which a receiver says that ours were marked. A line each for mlx5, bnxt_re and irdma.
inline constexpr std::string_view kReceivedEcnCounters =
    "np_ecn_marked_roce_packets rp_cnp_handled rp_cnp_ignored "
    "rx_ecn_marked_pkts rx_cnp_pkts "
    "RxECNMrkd cnpHandled cnpIgnored";

}  // namespace gpusleuth
