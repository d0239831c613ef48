#include <fcntl.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <charconv>
#include <iostream>
#include <optional>
#include <vector>

#include "core/base/check.h"
#include "services/telemetry/log.h"
#include "simulation/cache/scenario.h"
#include "simulation/loop.h"
#include "simulation/scenario.h"
#include "simulation/sizing/scenario.h"

namespace proxyd::sim {
namespace {

constexpr std::string_view kUsage =
    "usage: simulation [cache | sizing] (--seeds COUNT [--from SEED] | --replay SEED)\n";
constexpr unsigned kRealSecondsPerSeed = 120;
constexpr uint64_t kReplayedEvery = 20;

// A run fails unless each of these events and each fault occurs in some seed.
constexpr std::array kRequiredEvents{"seed has no faults",
                                     "read is short",
                                     "write is short",
                                     "bytes are spliced",
                                     "disk pool gets a task",
                                     "worker reloads",
                                     "worker drains",
                                     "client speaks HTTP/1.0",
                                     "client speaks HTTP/2",
                                     "request is pipelined",
                                     "request is multiplexed",
                                     "upload is sized",
                                     "upload is chunked",
                                     "upload waits for 100",
                                     "response runs to the close",
                                     "backend connection is reused",
                                     "login is used again",
                                     "upload ends after its answer",
                                     "request is sent again",
                                     "request is answered",
                                     "request is aborted",
                                     "request is declined",
                                     "request is abandoned",
                                     "error 400 http_request_error",
                                     "error 408 http_request_error",
                                     "error 413 http_request_error",
                                     "error 429 http_request_error",
                                     "error 502 connection_refused",
                                     "error 502 connection_terminated",
                                     "error 502 http_response_incomplete",
                                     "error 503 connection_limit_reached",
                                     "error 503 proxy_internal_error",
                                     "error 504 connection_timeout",
                                     "error 504 http_response_timeout",
                                     "error 404 http_request_error",
                                     "error 405 http_request_error",
                                     "file request gets 500",
                                     "file request gets 503",
                                     "file is in the page cache",
                                     "file is sent with sendfile",
                                     "name is looked up on the loop",
                                     "file is not in the page cache",
                                     "live response waits for its client",
                                     "client sends early bytes",
                                     "server sends early bytes",
                                     "half-closed client receives",
                                     "half-closed server receives",
                                     "client resets a tunnel",
                                     "server resets a tunnel",
                                     "tunnel follows an upload",
                                     "tunnel pauses twice",
                                     "tunnel times out",
                                     "reload changes the protocol",
                                     "FastCGI server writes to stderr",
                                     "FastCGI server leaves the close to proxyd",
                                     "uwsgi server leaves the close to proxyd",
                                     "HTTP/2 connection is reused",
                                     "HTTP/2 connection is shared",
                                     "HTTP/2 stream limit is reached",
                                     "HTTP/2 server changes its window",
                                     "HTTP/2 server shuts down gracefully",
                                     "HTTP/2 server declines the rest of an upload",
                                     "refused request is sent again",
                                     "refused call is sent again",
                                     "HTTP/2 server leaves without notice",
                                     "call is quiet",
                                     "cancellation reaches the server",
                                     "server is told the time that is left",
                                     "grpc-status 1",
                                     "grpc-status 4",
                                     "grpc-status 12",
                                     "grpc-status 14"};
// Each of these kinds of response must be answered.
constexpr std::array kAnsweredKinds{"large file",
                                    "HEAD of a file",
                                    "single range",
                                    "multipart range",
                                    "unsatisfiable range",
                                    "fallback for a missing file",
                                    "fallback for an upload",
                                    "gzip response",
                                    "br response",
                                    "zstd response",
                                    "compressed file",
                                    "compressed HEAD",
                                    "compressed live response",
                                    "declined upgrade",
                                    "http1 tunnel",
                                    "uwsgi tunnel",
                                    "trailers-only call",
                                    "two-way call"};
// Each of these must also be aborted and abandoned, and must be in progress at a stall, a reload and a drain.
constexpr std::array kDisturbedKinds{
    "file",           "compressed response", "live response",  "tunnel",        "call",
    "http1 response", "fastcgi response",    "uwsgi response", "http2 response"};

std::vector<std::string> required_events() {
  std::vector<std::string> events(kRequiredEvents.begin(), kRequiredEvents.end());
  for (const Fault* fault : kFaults) events.emplace_back(fault->name);
  for (const char* kind : kAnsweredKinds) events.push_back(concat(kind, " is answered"));
  for (const char* kind : kDisturbedKinds) {
    for (const char* ending : {"answered", "aborted", "abandoned"})
      events.push_back(concat(kind, " is ", ending));
    for (const char* event : {"client stalls", "reload", "drain"})
      events.push_back(concat(event, " during ", kind));
  }
  return events;
}

// One kind of scenario.
struct Suite {
  void (*run)(World&);
  std::vector<std::string> (*required_events)();
  uint64_t seeds_for_full_coverage;  // a shorter run may miss a rare event by chance
};
constexpr Suite kOneWorker{run_scenario, required_events, 1000};
constexpr Suite kCache{caching::run_scenario, caching::required_events, 100};
constexpr Suite kSizing{sizing::run_scenario, sizing::required_events, 40};

// Returns a fingerprint of the run, for comparing two runs of one seed.
uint64_t run_seed(const Suite& suite, uint64_t seed, EventCounts& counts, bool tracing) {
  const size_t descriptors = count_descriptors();
  World world(seed, counts, tracing);
  suite.run(world);
  world.require(block_bytes_in_use() == 0, "buffers outlived the worker");
  world.require(count_descriptors() == descriptors, "a descriptor outlived the worker");
  return world.rng.next() ^ world.age().count();
}

bool has_full_coverage(const Suite& suite, const EventCounts& counts) {
  std::vector<std::string> missed = suite.required_events();
  std::erase_if(missed, [&](std::string_view event) { return counts.contains(event); });
  for (const std::string_view event : missed) std::cerr << "never happened: " << event << '\n';
  return missed.empty();
}

// Keeps the running seed in `current`, for the parent process to report.
int run_seeds(const Suite& suite, uint64_t first, uint64_t count, std::optional<uint64_t>& current) {
  telemetry::set_error_log(os::Fd(open("/dev/null", O_WRONLY | O_CLOEXEC)), telemetry::Level::info);
  EventCounts counts;
  EventCounts replay_counts;
  for (uint64_t seed = first; seed - first < count; ++seed) {
    current = seed;
    alarm(kRealSecondsPerSeed);
    const uint64_t fingerprint = run_seed(suite, seed, counts, /*tracing=*/false);
    if (seed % kReplayedEvery == 0 &&
        run_seed(suite, seed, replay_counts, /*tracing=*/false) != fingerprint) {
      std::cerr << "FAILED: a second run went differently\n";
      return EXIT_FAILURE;
    }
  }
  current.reset();
  for (const auto& [event, times] : counts) std::cout << times << '\t' << event << '\n';
  return count < suite.seeds_for_full_coverage || has_full_coverage(suite, counts) ? EXIT_SUCCESS
                                                                                   : EXIT_FAILURE;
}

// Runs the seeds in a child process, so that the parent can name the seed whether a check, a signal or a
// sanitizer ends the run.
int supervise_seeds(const Suite& suite, std::string_view program, uint64_t first, uint64_t count) {
  using Seed = std::optional<uint64_t>;
  void* shared = mmap(nullptr, sizeof(Seed), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  PROXYD_CHECK(shared != MAP_FAILED);
  Seed& current = *new (shared) Seed;
  const pid_t child = fork();
  if (child == 0) return run_seeds(suite, first, count, current);
  int status = 0;
  PROXYD_CHECK(child > 0 && waitpid(child, &status, 0) == child);
  if (WIFSIGNALED(status)) std::cerr << "FAILED: signal " << WTERMSIG(status) << '\n';
  if (current)
    std::cerr << "seed " << *current << " failed; run " << program << " --replay " << *current << '\n';
  return status == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}

int replay(const Suite& suite, uint64_t seed) {
  telemetry::set_error_log(os::duplicate(STDERR_FILENO), telemetry::Level::debug);
  EventCounts counts;
  const uint64_t fingerprint = run_seed(suite, seed, counts, /*tracing=*/true);
  std::cout << "seed " << seed << " passed, with fingerprint " << fingerprint << '\n';
  return EXIT_SUCCESS;
}

// Returns an empty map unless `words` consists of pairs of a flag and a number.
std::map<std::string_view, uint64_t> parse_flags(const std::vector<std::string_view>& words) {
  std::map<std::string_view, uint64_t> flags;
  for (size_t at = 0; at < words.size(); at += 2) {
    const std::string_view value = at + 1 < words.size() ? words[at + 1] : "";
    const auto [end, error] = std::from_chars(value.begin(), value.end(), flags[words[at]]);
    if (error != std::errc() || end != value.end()) return {};
  }
  return flags;
}

int run(std::string program, std::vector<std::string_view> words) {
  const std::string_view first = words.empty() ? "" : words.front();
  const Suite& suite = first == "cache" ? kCache : first == "sizing" ? kSizing : kOneWorker;
  if (&suite != &kOneWorker) {
    program += concat(' ', first);
    words.erase(words.begin());
  }
  std::map<std::string_view, uint64_t> flags = parse_flags(words);
  telemetry::start_error_log(telemetry::Mode::direct);
  if (flags.size() == 1 && flags.contains("--replay")) return replay(suite, flags["--replay"]);
  flags.emplace("--from", 1);
  if (flags.size() == 2 && flags.contains("--seeds"))
    return supervise_seeds(suite, program, flags["--from"], flags["--seeds"]);
  std::cerr << kUsage;
  return 2;
}

}  // namespace
}  // namespace proxyd::sim

int main(int argc, char** argv) { return proxyd::sim::run(argv[0], {argv + 1, argv + argc}); }
