// The PyTorch profiler strips the folders of sys.path from a frame's file, so only the first part of what is left tells
// a library from the user's code. Names that users often give to their own files, such as utils or models, are not here.
// LIBRARIES(names between blanks)
// clang-format off
// The standard library
LIBRARIES("_collections_abc _weakrefset abc argparse ast asyncio base64 bisect bz2 codecs collections concurrent contextlib copy copyreg csv ctypes")
LIBRARIES("dataclasses datetime dis email encodings enum fnmatch functools genericpath glob gzip hashlib heapq hmac http importlib inspect json linecache")
LIBRARIES("logging multiprocessing os pathlib pickle posixpath queue random re runpy selectors shutil signal socket ssl statistics string subprocess")
LIBRARIES("tarfile tempfile textwrap threading tokenize traceback types typing unittest urllib uuid warnings weakref zipfile")
LIBRARIES("_strptime bdb calendar cProfile contextvars decimal difflib fractions gettext locale numbers operator pdb pkgutil pprint reprlib shlex socketserver")
LIBRARIES("sre_compile sre_parse sysconfig zipimport")
// Frameworks
LIBRARIES("accelerate apex bitsandbytes colossalai composer datasets deepspeed diffusers einops fairscale fastai fbgemm_gpu flash_attn flashinfer functorch")
LIBRARIES("ignite liger_kernel lightning lightning_fabric lightning_utilities megatron mmcv mmengine monai nemo nvidia peft pytorch_lightning ray safetensors")
LIBRARIES("sentence_transformers sglang timm tokenizers torch torch_geometric torchao torchaudio torchdata torchmetrics torchrec torchtune torchvision")
LIBRARIES("transformer_engine transformers triton trl vllm webdataset xformers")
LIBRARIES("aiter compressed_tensors cupy deep_ep deep_gemm sgl_kernel triton_kernels")
// Other packages
LIBRARIES("IPython PIL absl albumentations boto3 botocore click cv2 fire fsspec google grpc h5py httpcore httpx huggingface_hub hydra ipykernel matplotlib")
LIBRARIES("mlflow numba numpy omegaconf pandas psutil pyarrow requests rich scipy sklearn sympy tensorboard tensorboardX tornado tqdm typing_extensions")
LIBRARIES("jinja2 optree packaging pydantic regex urllib3 wandb yaml zmq")
// clang-format on
