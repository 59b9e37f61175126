// What a kernel does, by its name. The first row that matches counts.
// KERNELS(class, an expression in RE2's syntax that is searched for in the name, whatever its case)
// A row that starts with ^[^<]* looks only before the template's arguments, whose types can hold any word.
// clang-format off
// Inductor names a kernel after the operations around it, attention and collectives too.
KERNELS(compiled, R"(^triton_(poi|red|per|for)_|^triton_(_\d+d|$))")
KERNELS(collective, R"(^(void )?(nccl|rccl|msccl|nvshmem|rocshmem)|nccl(Dev|Symk?Dev)?Kernel|cross_device_reduce|deep_ep::|::(inter|intra)node(_ll)?::|userbuffers_|mori::moe::Ep)")
KERNELS(collective, R"(^[^<(]*(\(anonymous namespace\))?[^<(]*(all_?reduce|all_?gather|reduce_?scatter|all_?to_?all))")
KERNELS(optimiser, R"(^[^<]*multi_tensor_apply|kOptimizer\w*bit)")
KERNELS(elementwise, R"(^[^<]*(elementwise_(grid_stride_)?kernel|CatArrayBatchedCopy|fused_dropout)|^SubTensorOpWith|^(Op\w+Tensor|MIOpenActive))")
KERNELS(reduction, R"(at::native::reduce_kernel|^[^<]*(_pool_(for|back)ward|adaptive_\w*pool|avg_pool|DeviceReduce))")
KERNELS(indexing, R"(^[^<]*(_embedding_(codegen|backward|nobag)|embedding_?bag|embedding_backward|index_?select|indexFunc|indexing_backward|gather_kernel|Device(RadixSort|Scan)|topk))")
KERNELS(layout, R"(^[^<]*(nchwToNhwc|nhwcToNchw|batched_transpose|transpose_readWrite|im2col|col2im))")
KERNELS(fused_attention, R"(^[^<]*(flash|fmha|sdpa|attention|attn)|device_kernel<[^,]*(flash|fmha)|^_?sage_fwd)")
// Tensor cores need not help products in double precision, with a vector, or by channel. _S_MX_ is AMD's TF32.
KERNELS(matmul, R"(_tensorop|wmma|gmma|tf32|[shi](884|1688|16816)|dgemm|zgemm|f64f64|_engine<double|sgemm<double|gemv|depthwise|Cijk_\w+?_S_MX_)")
KERNELS(plain_matmul, R"(sgemm|scudnn|simt_|_ffma|gemm_f32f32_f32f32|(dgrad2?d?(_alg\d)?|wgrad_alg\d)_engine<float)")
// AMD's, on float32: of rocBLAS and hipBLASLt, and of MIOpen.
KERNELS(plain_matmul, R"(Cijk_A[a-z]+_B[a-z]+_SB?_|^igemm_\w+_fp32_|^miopenSp3AsmConv\w*_fp32)")
KERNELS(matmul, R"(gemm|nvjet|Cijk_|matmul|xmma|^bmm_|^[^<]*(cutlass|conv(olve|2d|3d|_))|AsmConv|fprop|dgrad|wgrad|winograd|^triton_tem_|^[^<]*fft\dd_[rc]2[rc])")
// The loss's log-softmax is no attention.
KERNELS(normalisation, R"(LogSoftMax|softmax_warp_\w+<[^>]*, (\(bool\))?(true|1), |(rms|layer)_?norm|^[^<]*(norm|bn_(fw|bw)|RowwiseMoments|GammaBeta))")
KERNELS(softmax, R"(softmax)")
// clang-format on
