#include "process/master/preflight.h"

#include <sys/wait.h>

#include <csignal>
#include <iostream>
#include <nlohmann/json.hpp>

#include "core/base/text.h"
#include "core/os/memory_file.h"
#include "core/os/process.h"
#include "process/master/rollout.h"
#include "process/master/run.h"
#include "services/telemetry/log.h"

namespace proxyd::master {
namespace {

using Phase = WorkerProcess::Phase;

constexpr std::chrono::seconds kTimeLimit{15};
constexpr size_t kMostOutput = 16 * kKiB;
// An exit status of 0 is not enough, since many programs other than proxyd would return it.
constexpr std::string_view kSuccessLine = "proxyd can take over\n";

std::string tidy(std::string_view output) {
  constexpr std::string_view kPrefix = "proxyd: ";
  output = output.substr(0, output.find('\0'));
  if (output.starts_with(kPrefix)) output.remove_prefix(kPrefix.size());
  while (output.ends_with('\n')) output.remove_suffix(1);
  return std::string(output);
}

Result<> check_state() {
  const auto handover = control::HandoverReader::read(os::Fd(os::kInheritedFd));
  if (!handover) return handover.error();
  if (auto checked = handover->check_version(); !checked) return checked;
  const auto running =
      Deployment::read(json::field(json::field(handover->state(), "supervisor"), "generation"), *handover);
  return running ? Result<>() : running.error();
}

Result<> prepare_one_worker(const Deployment& deployment) {
  const auto signals = os::capture_signals({SIGCHLD});
  if (!signals) return signals.error();
  const auto loop = io::make_epoll_loop();
  if (!loop) return loop.error();
  const auto shared = make_shared_memory();
  if (!shared) return shared.error();

  struct Waker {
    void wake() { loop.stop(); }
    io::Loop& loop;
  } waker{**loop};
  io::Deferred changed(Callback::to<&Waker::wake>(&waker));
  Children children(**loop, changed, *shared);
  const auto watcher = (*loop)->watch(signals->get(), {.readable = true}, [&](io::Readiness /*ready*/) {
    while (os::take_signal(signals->get())) children.reap();
  });
  const auto started = children.start_worker(deployment.worker_settings.launch());
  if (!started) return started.error();
  WorkerProcess& worker = **started;
  worker.prepare(deployment, 0);
  while (worker.phase() == Phase::preparing) (*loop)->run();  // the master enforces the time limit
  Result<> outcome = worker.phase() == Phase::prepared ? Result<>() : failure_of(worker);
  worker.discard();
  while (!children.workers().empty()) (*loop)->run();
  return outcome;
}

}  // namespace

std::unique_ptr<Procedure> Preflight::start(const MasterContext& context, const std::string& path,
                                            std::vector<std::string> arguments, const os::Fd& state) {
  auto output = os::memory_file_of_size(kMostOutput);
  if (!output) return std::make_unique<FailedProcedure>(output.error());
  const auto pid = os::spawn_apart(path, {std::move(arguments), {concat(kPreflightVariable, "=1")}},
                                   {state.get()}, output->get());
  if (!pid) return std::make_unique<FailedProcedure>(pid.error());
  return std::make_unique<Preflight>(context, *pid, std::move(*output));
}

Preflight::Preflight(const MasterContext& context, pid_t pid, os::Fd output)
    : pid_(pid),
      output_(std::move(output)),
      status_(context.children.await(pid)),
      deadline_(context.loop, context.changed) {
  deadline_.start(kTimeLimit);
}

Preflight::~Preflight() {
  if (!*status_) ::kill(-pid_, SIGKILL);  // after reaping, the pid may have been reused
}

std::optional<Result<>> Preflight::advance() {
  const std::optional<int> status = *status_;
  if (!status && deadline_.running()) return std::nullopt;
  if (!status) return Error{concat("it did not ready a worker within ", kTimeLimit.count(), " s")};
  const auto output = os::read_whole(output_);
  if (!output) return output.error();
  if (*status == 0 && output->find(kSuccessLine) != std::string::npos) return Result<>();
  if (*status == 0) return Error{"it is not a proxyd that can take over"};
  const std::string words = tidy(*output);
  if (words.empty()) return Error{concat("it ", os::describe_exit(*status))};
  return Error{WIFEXITED(*status) ? words : concat("it ", os::describe_exit(*status), ": ", words)};
}

Result<> run_preflight(const ConfigSource& source) {
  telemetry::set_error_log({}, telemetry::Level::error);  // the returned error is the only output wanted
  if (auto checked = check_state(); !checked) return checked;
  auto loaded = source();
  if (!loaded) return loaded.error();
  auto worker_settings = WorkerSettings::of(loaded->config, loaded->warnings);
  if (!worker_settings) return loaded->redactor.redact(worker_settings.error());
  const Deployment deployment{.generation = 1,
                              .config = std::move(loaded->config),
                              .wire = std::make_shared<const std::string>(std::move(loaded->wire)),
                              .worker_settings = std::move(*worker_settings)};
  if (auto prepared = prepare_one_worker(deployment); !prepared)
    return loaded->redactor.redact(prepared.error());
  std::cout << kSuccessLine << std::flush;
  return {};
}

}  // namespace proxyd::master
