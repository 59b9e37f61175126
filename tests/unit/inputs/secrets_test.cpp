// Secrets are masked, and --redact replaces the names of processes.

#include "base/strings/secrets.hpp"

#include "doctor_support.hpp"
#include "model/facts/facts_json.hpp"
#include "store/redactor.hpp"

namespace gpusleuth {
namespace {

using testing::HasSubstr;

TEST(Secrets, AreMaskedByTheirNames) {
  const std::vector<std::pair<std::string_view, std::string_view>> cases{
      {"train.py --hf_token abc --lr 3", "train.py --hf_token *** --lr 3"},
      {"--api-key=abc -password 'a b' --key x", "--api-key=*** -password '***' --key ***"},
      {"['--hf-token', 'abc', '--lr']", "['--hf-token', '***', '--lr']"},
      {"HF_TOKEN=abc AWS_SECRET_ACCESS_KEY=a/b+c WANDB_API_KEY=\"abc\" x",
       "HF_TOKEN=*** AWS_SECRET_ACCESS_KEY=*** WANDB_API_KEY=\"***\" x"},
      {R"({"password": "abc", "apiKey": "0123456789abcdef", "n": 1})",
       R"({"password": "***", "apiKey": "***", "n": 1})"},
      {R"("cmd": "x --token \"abc\" y")", R"("cmd": "x --token \"***\" y")"},
      {"https://ann:p@ss@example.com:9090/a", "https://ann:***@example.com:9090/a"},
      {"https://example.com/a?X-Amz-Signature=abc", "https://example.com/a?X-Amz-Signature=***"},
      {"-H 'Authorization: Basic YTpi' x", "-H 'Authorization: Basic ***' x"},
      {"{'Authorization': 'Bearer abc'}", "{'Authorization': 'Bearer ***'}"},
      {"<process_name>serve --api-key abc</process_name>", "<process_name>serve --api-key ***</process_name>"},
      {"token=a", "token=***"},
      {"--key\ta", "--key\t***"},
      {"passwd:a", "passwd:***"},
      {"{'wandb_key': '0123456789abcdef'}", "{'wandb_key': '***'}"},
      {R"(login(key="0123456789abcdef"))", R"(login(key="***"))"},
      {"['curl', '-u', 'bob:hunter2']", "['curl', '-u', 'bob:***']"},
      {"hf_token: abc123", "hf_token: ***"},
      {"client-secret:123456 x", "client-secret:*** x"},
      {R"({"token": "abc", "apiKey": "a!1", "lr": 3})", R"({"token": "***", "apiKey": "***", "lr": 3})"},
      {"{'hf_token': abc, 'lr': 3}", "{'hf_token': ***, 'lr': 3}"},
      {"A_TOKEN=abc\nB=1\n", "A_TOKEN=***\nB=1\n"}};
  for (const auto& [text, masked] : cases) {
    EXPECT_EQ(mask_secrets(text), masked);
    EXPECT_EQ(mask_secrets(masked), masked);
  }
}

TEST(Secrets, AreMaskedByTheirShapes) {
  const std::string rest(24, 'x');
  for (const std::string_view start :
       split_words("hf_ ghp_ github_pat_ glpat- sk-proj- nvapi- xoxb- AIza eyJhbGciOiJI.eyJ")) {
    EXPECT_EQ(mask_secrets(fmt::format("use ({}{}) now", start, rest)), "use (***) now") << start;
  }
  EXPECT_EQ(mask_secrets("id AKIA" + std::string(16, 'X')), "id ***");
  EXPECT_EQ(mask_secrets("eyJ12345678.eyJ1"), "***");
}

TEST(Secrets, HaveLookAlikesThatStay) {
  for (const std::string_view text :
       {"--max_tokens 512 --tokenizer gpt2 --token-file /etc/t --use_auth_token --lr 3", "TOKENIZERS_PARALLELISM=false",
        "NCCL_IB_PKEY=0x7fff RKey 0x1fffbe", "hf_transfer hf_hub_download", "ms per token: 35.2", "ms_per_token: 35.2",
        "unexpected token: end", "eos_token: </s>", "max_tokens: auto", "--monkey see", "http://node1:9400/metrics",
        "task-0123456789abcdef0123456789", "NVRM: Xid 151, Key rotation error",
        "[sudo] password for ann: ", R"({"a": "token=", "b": "c"})", "key: store_based_barrier_key:1"}) {
    EXPECT_EQ(mask_secrets(text), text);
    EXPECT_FALSE(holds_secret(text)) << text;
  }
}

TEST(Secrets, NeverReachTheFacts) {
  const std::vector<std::string> pastes{
      "[ 5.000000] NVRM: Xid (PCI:0000:17:00): 31, pid=7, name=a, x\n"
      "[ 6.000000] NVRM: Xid (PCI:0000:17:00): 31, pid=7, name=token=hunter2, MMU Fault\n",
      "n1:7:7 [0] NCCL WARN Cuda failure 'out of memory' in train.py --hf_token hunter2\n",
      "n1:7:7 [0] NCCL WARN Cuda failure 'out of memory' in the program train.py --password\nhunter2 --lr 3\n",
      "| NVIDIA-SMI 550.54.15  Driver Version: 550.54.15 |\n"
      "|    0   N/A  N/A      4242      C   serve --api-key hunter2      900MiB |\n"};
  for (const std::string& paste : pastes) {
    const std::string facts = write_facts(facts_in(paste));
    EXPECT_THAT(facts, HasSubstr("***")) << paste;
    EXPECT_THAT(facts, Not(HasSubstr("hunter2"))) << paste;
  }
  const Facts stored =
      read_facts(R"({"gpusleuth_facts": 1, "node": {"gaps": [{"text": "HF_TOKEN=hunter2"}]}})").value();
  EXPECT_EQ(stored.gaps.at(0).text, "HF_TOKEN=***");
}

TEST(Redaction, ReplacesAProcessWhereverAToolNamesIt) {
  // The name is a plain word, so only the words around it can give it away.
  for (const std::string_view form :
       {"NVRM: Xid (PCI:0000:17:00): 31, pid=7, name=@, Ch 00000008", "NVRM: API mismatch: the client '@' (pid 7)",
        "amdgpu:  for process @ pid 7 thread @ pid 8)", "*ERROR* Process information: process @ pid 7 thread @ pid 8",
        "amdgpu: Queues reset on process @ tid 7 thread @ pid 8", "[ 5.1] @ invoked oom-killer: gfp_mask=0xcc0",
        "n1 kernel: Out of memory: Killed process 7 (@) total-vm:1kB", "oom_reaper: reaped process 7 (@), now",
        "oom-kill:constraint=CONSTRAINT_NONE,task=@,pid=7,uid=0",
        "[ 5.1] [   4242]  1001  4242  900  80  7000  0  -998 @\n", "CPU: 3 PID: 7 Comm: @ Tainted: P",
        "INFO: task @:7 blocked for more", "task:@  state:D",
        "[ 5.1] @[7]: segfault at 0 ip 1 sp 2 error 4 in @[400000+1000]", "audit: pid=7 comm=\"@\"",
        "|    0   N/A  N/A      4242      C   @      900MiB |", "|    0      4242    C+G   @      N/A |",
        "Process ID    : 7\n    Type    : C\n    Name    : @\n    Used GPU Memory : 1 MiB",
        "<process_name>@</process_name>"}) {
    for (const std::string_view name : {"fold", "fold it"}) {
      Redactor redactor{Folder("/nonexistent")};
      EXPECT_EQ(redactor.redact(join(split(form, '@'), name)), join(split(form, '@'), "process-1"));
    }
  }
}

TEST(Redaction, GivesAProcessOneNameAndKeepsTheToolsOwn) {
  Redactor redactor{Folder("/nonexistent")};
  redactor.learn_from("pid=7, name=nvidia-smi, x\n<process_name>/opt/bin/fold_sim --fast</process_name>");
  EXPECT_EQ(redactor.learn_process("fold_sim"), "process-2");
  EXPECT_EQ(redactor.redact("$ nvidia-smi\nfold_sim (7): drop_caches: 3"),
            "$ nvidia-smi\nprocess-2 (7): drop_caches: 3");
}

}  // namespace
}  // namespace gpusleuth
