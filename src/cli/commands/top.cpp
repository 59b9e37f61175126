#include <thread>

#include "agent/agent.hpp"
#include "base/files.hpp"
#include "base/log.hpp"
#include "base/system/background_thread.hpp"
#include "cli/flags/analysis_flags.hpp"
#include "cli/flags/examination_flags.hpp"
#include "cli/flags/option_reader.hpp"
#include "client/http_client.hpp"
#include "formats/text/json_nesting.hpp"
#include "outputs/page/page.hpp"
#include "terminal/top_layout.hpp"

namespace gpusleuth {
namespace {

// clang-format off
constexpr auto kTopFlags = std::to_array<Flag>({
    {"agent", "", "", "HOST:PORT", "Show what this running agent sees; a URL works too. Default: read this machine"},
    {"once", "", "", "", "Print one screen and exit. This is the default if the output is not a terminal"},
    kPriceFlag,
    kExpectGpusFlag,
    kIgnoreFlag,
    kRootFlag,
});
// clang-format on

constexpr std::string_view kTopFooter = R"(Keys: q quits; the arrows, Page Up, Page Down, Home and End scroll.

With --agent you see at once why a job is slow, since the agent has already been watching it.
To reach an agent on another machine, use an SSH tunnel, start the agent with --page all,
or sign in as in https://NAME:PASSWORD@HOST:9400.

Examples:
  gpusleuth top                          this machine
  gpusleuth top --agent localhost:9400   what its agent sees
  gpusleuth top --once > gpus.txt        one screen, for a ticket)";

using Fetch = std::function<Result<std::string>()>;

Result<Fetch> ask_agent(const std::string& address) {
  const auto url = parse_agent_url(address);
  if (!url) {
    return fail_at("--agent", url.error());
  }
  return [client = std::make_shared<HttpClient>(*url, HttpSettings{.timeout = 5s})]() {
    return client->get("/api/v1/now").and_then([&](HttpReply reply) -> Result<std::string> {
      if (reply.status == 200 && !JsonNesting(reply.body).is_too_deep()) {
        return std::move(reply.body);
      }
      if (reply.status == 200) {
        return fail("the answer of {} has more than {} levels", client->url().shown(), JsonNesting::kDeepest);
      }
      if (reply.status == 403) {
        return fail(
            "{} answers with status 403: it shows processes only at localhost, unless it has users or runs with --page "
            "all",
            client->url().shown());
      }
      return fail("{} answers with status {}", client->url().shown(), reply.status);
    });
  };
}

Result<SamplingSettings> read_sampling(const Options& options) {
  SamplingSettings sampling{.history_bytes = 0, .workloads = {.from_cgroups = true}};
  OptionReader reader(options);
  reader.read("root", sampling.root, parse_root);
  reader.read("price", sampling.prices, parse_prices);
  reader.read("expect-gpus", sampling.expected_gpus, parse_count);
  reader.read("ignore", sampling.ignored, doctor::parse_ignore_rules);
  sampling.hostname = host_name(sampling.root);
  return reader.status().map([&] { return sampling; });
}

// An agent that reads this machine for `top` alone, and opens no port.
class LocalAgent {
 public:
  explicit LocalAgent(const SamplingSettings& sampling)
      : live_state_(std::make_shared<LiveState>(live_state_settings(sampling))),
        agent_(sampling, {}, *live_state_, [](const std::string& /*scrape*/) {}) {}

  [[nodiscard]] Fetch fetch() const {
    return [live_state = live_state_] { return view_as_json(live_state->view()); };
  }

  // Waits for the first useful view: a rate needs two readings, and a driver needs time to start.
  void await_readings() const {
    const TimePoint deadline = Clock::now() + 25s;
    for (NodeView view; Clock::now() < deadline && !(view.analysis && view.time - view.started > 0.5);
         view = live_state_->view()) {
      std::this_thread::sleep_for(50ms);
    }
  }

 private:
  std::shared_ptr<LiveState> live_state_;
  Agent agent_;
};

bool shows_unicode() {
  for (const char* name : {"LC_ALL", "LC_CTYPE", "LANG"}) {
    if (const char* value = std::getenv(name); value != nullptr && *value != '\0') {
      return contains_any(lower_case(value), "utf-8|utf8");
    }
  }
  return false;
}

Status print_once(const Fetch& fetch) {
  constexpr size_t kWidthOfFiles = 160;
  size_t width = kWidthOfFiles;
  if (isatty(STDOUT_FILENO) != 0) {
    width = Screen::size().width;
  }
  return fetch()
      .and_then([&](const std::string& now) { return lay_out_top(now, width, shows_unicode()); })
      .and_then([&](TopLayout layout) {
        std::ranges::move(layout.body, std::back_inserter(layout.head));
        std::string text;
        for (const Line& line : layout.head) {
          text += draw_line(line, width, terminal_style(STDOUT_FILENO, false).colour) + "\n";
        }
        return write_standard_output(text);
      });
}

// Fetches once a second on a thread of its own, so that the keys still work while an agent does not answer.
class BackgroundFetcher {
 public:
  explicit BackgroundFetcher(Fetch fetch) {
    const Status started = start_background_thread([shared = shared_, fetch = std::move(fetch)] {
      for (;; std::this_thread::sleep_for(1s)) {
        auto now = fetch();
        const std::lock_guard lock(shared->mutex);
        shared->now = std::move(now);
      }
    });
    if (!started) {
      shared_->now = fail(started.error());
    }
  }

  // Empty before the first answer.
  [[nodiscard]] Result<std::string> latest() const {
    const std::lock_guard lock(shared_->mutex);
    return shared_->now;
  }

 private:
  struct Shared {
    std::mutex mutex;
    Result<std::string> now;
  };
  std::shared_ptr<Shared> shared_ = std::make_shared<Shared>();
};

// After an error it shows no readings, since old ones would be mistaken for current ones.
TopLayout lay_out(const Result<std::string>& now, size_t width) {
  if (now && now->empty()) {
    return {{{{"Reading...", StyledText::Tone::dim}}}};
  }
  const auto layout = now.and_then([&](const std::string& json) { return lay_out_top(json, width, shows_unicode()); });
  if (layout) {
    return *layout;
  }
  return TopLayout{{{{"NO CONNECTION  ", StyledText::Tone::bad}, {"trying again"}}, {{layout.error().message}}}};
}

void show_until_quit(Screen& screen, const BackgroundFetcher& feed) {
  using enum Screen::Input;
  ptrdiff_t scrolled = 0;
  for (Screen::Input input = none; input != quit; input = screen.wait(500ms)) {
    const Screen::Size size = Screen::size();
    TopLayout layout = lay_out(feed.latest(), size.width);
    const ptrdiff_t room = std::max<ptrdiff_t>(static_cast<ptrdiff_t>(size.height) - std::ssize(layout.head) - 1, 1);
    const ptrdiff_t rows = std::ssize(layout.body);
    const std::map<Screen::Input, ptrdiff_t> moves{{none, 0},         {up, -1},      {down, 1},  {page_up, -room},
                                                   {page_down, room}, {home, -rows}, {end, rows}};
    scrolled = std::clamp<ptrdiff_t>(scrolled + moves.at(input), 0, std::max<ptrdiff_t>(rows - room, 0));
    std::vector<Line> lines = std::move(layout.head);
    const size_t footer = lines.size() + static_cast<size_t>(room);
    std::move(layout.body.begin() + scrolled, layout.body.end(), std::back_inserter(lines));
    lines.resize(footer);
    std::string keys = "q quit";
    if (rows > room) {
      keys += fmt::format("   arrows scroll: lines {} to {} of {}", scrolled + 1, scrolled + room, rows);
    }
    lines.push_back({{keys, StyledText::Tone::dim}});
    screen.draw(lines);
  }
}

Status top(const Options& options) {
  bool once = isatty(STDOUT_FILENO) == 0 || isatty(STDIN_FILENO) == 0;
  const std::string address = option_text(options, "agent");
  OptionReader reader(options);
  reader.read("once", once, [&](std::string_view text) {
    return parse_boolean(text).map([&](bool asked) { return asked || once; });
  });
  const auto sampling = reader.status().and_then([&] { return read_sampling(options); });
  if (!sampling) {
    return fail(sampling.error());
  }
  Result<Fetch> fetch;
  if (!address.empty()) {
    fetch = ask_agent(address);
  }
  if (!fetch) {
    return fail(fetch.error());
  }
  // Report a wrong address before the full screen opens, so that the message stays visible.
  if (*fetch && !once) {
    if (const auto first = (*fetch)().and_then([](const std::string& now) { return lay_out_top(now, 80, false); });
        !first) {
      return fail(first.error());
    }
  }
  log::configure(log::Level::error, log::Format::text);
  std::optional<LocalAgent> local;
  std::optional<Screen> screen;
  if (!once) {
    screen.emplace(terminal_style(STDOUT_FILENO, false).colour);
  }
  if (!*fetch) {
    fetch = local.emplace(*sampling).fetch();
  }
  const Fetch& source = *fetch;
  if (screen) {
    show_until_quit(*screen, BackgroundFetcher(source));
    return {};
  }
  if (local) {
    local->await_readings();
  }
  return print_once(source);
}

}  // namespace

Command top_command() {
  return {"top", "Shows the GPUs, their processes, the host and the verdict, live in the terminal", kTopFooter,
          kTopFlags, with_options<top>};
}

}  // namespace gpusleuth
