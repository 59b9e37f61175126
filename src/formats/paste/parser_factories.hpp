#pragma once

// A function that makes each parser. The comment at the top of a parser's file says which output it reads.
// To add a parser, declare its function here and add it to kParsers in section_reader.cpp.

#include <memory>

#include "formats/paste/parser.hpp"

namespace gpusleuth::paste {

using ParserFactory = std::unique_ptr<Parser> (*)(OutputSection&);

// GPUs, in gpu/.
std::unique_ptr<Parser> make_smi_error_parser(OutputSection& section);
std::unique_ptr<Parser> make_smi_table_parser(OutputSection& section);
std::unique_ptr<Parser> make_smi_query_parser(OutputSection& section);
std::unique_ptr<Parser> make_smi_xml_parser(OutputSection& section);
std::unique_ptr<Parser> make_smi_topology_parser(OutputSection& section);
std::unique_ptr<Parser> make_nvlink_parser(OutputSection& section);
std::unique_ptr<Parser> make_gpustat_parser(OutputSection& section);
std::unique_ptr<Parser> make_dcgmi_diag_parser(OutputSection& section);
std::unique_ptr<Parser> make_scrape_parser(OutputSection& section);
std::unique_ptr<Parser> make_rocm_smi_parser(OutputSection& section);
std::unique_ptr<Parser> make_amd_smi_parser(OutputSection& section);

// The host, in host/.
std::unique_ptr<Parser> make_kernel_log_parser(OutputSection& section);
std::unique_ptr<Parser> make_lspci_parser(OutputSection& section);
std::unique_ptr<Parser> make_lspci_tree_parser(OutputSection& section);
std::unique_ptr<Parser> make_top_parser(OutputSection& section);
std::unique_ptr<Parser> make_free_parser(OutputSection& section);
std::unique_ptr<Parser> make_system_parser(OutputSection& section);
std::unique_ptr<Parser> make_pytorch_parser(OutputSection& section);
std::unique_ptr<Parser> make_kubernetes_node_parser(OutputSection& section);
std::unique_ptr<Parser> make_slurm_node_parser(OutputSection& section);

// Networks, and tests of links, in network/.
std::unique_ptr<Parser> make_nccl_log_parser(OutputSection& section);
std::unique_ptr<Parser> make_nccl_tests_parser(OutputSection& section);
std::unique_ptr<Parser> make_ras_parser(OutputSection& section);
std::unique_ptr<Parser> make_copy_test_parser(OutputSection& section);
std::unique_ptr<Parser> make_perftest_parser(OutputSection& section);
std::unique_ptr<Parser> make_probe_parser(OutputSection& section);
std::unique_ptr<Parser> make_rdma_ports_parser(OutputSection& section);

// Inference servers, in formats/serving.
std::unique_ptr<Parser> make_server_log_parser(OutputSection& section);
std::unique_ptr<Parser> make_server_scrape_parser(OutputSection& section);

// The JSON of several tools, and the lines in which `gpusleuth run` says where a job's ranks stand.
std::unique_ptr<Parser> make_json_parser(OutputSection& section);
std::unique_ptr<Parser> make_stack_lines_parser(OutputSection& section);

}  // namespace gpusleuth::paste
