#include "process/master/probe.h"

#include <sys/wait.h>

#include <csignal>
#include <iostream>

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
// A status of 0 would not do: many a program that is not proxyd gives that.
constexpr std::string_view kConsent = "proxyd can take over\n";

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
  const auto running = Generation::read(handover->state()["supervisor"]["generation"], *handover);
  return running ? Result<>() : running.error();
}

Result<> ready_a_worker(const Generation& generation) {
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
  const auto started = children.start_worker(generation.shape.launch());
  if (!started) return started.error();
  WorkerProcess& worker = **started;
  worker.prepare(generation, 0);
  while (worker.phase() == Phase::preparing) (*loop)->run();  // the master bounds the wait
  Result<> outcome = worker.phase() == Phase::prepared ? Result<>() : failure_of(worker);
  worker.dismiss();
  while (!children.workers().empty()) (*loop)->run();
  return outcome;
}

}  // namespace

std::unique_ptr<Procedure> Probe::start(const MasterContext& parts, const std::string& path,
                                        std::vector<std::string> arguments, const os::Fd& state) {
  auto output = os::memory_file_of_size(kMostOutput);
  if (!output) return std::make_unique<Refusal>(output.error());
  const auto pid = os::spawn_apart(path, {std::move(arguments), {concat(kProbeVariable, "=1")}},
                                   {state.get()}, output->get());
  if (!pid) return std::make_unique<Refusal>(pid.error());
  return std::make_unique<Probe>(parts, *pid, std::move(*output));
}

Probe::Probe(const MasterContext& parts, pid_t pid, os::Fd output)
    : pid_(pid),
      output_(std::move(output)),
      status_(parts.children.await(pid)),
      deadline_(parts.loop, parts.changed) {
  deadline_.start(kTimeLimit);
}

Probe::~Probe() {
  if (!*status_) ::kill(-pid_, SIGKILL);  // once it is reaped, the number may be a stranger's
}

std::optional<Result<>> Probe::advance() {
  const std::optional<int> status = *status_;
  if (!status && deadline_.running()) return std::nullopt;
  if (!status) return Error{concat("it did not ready a worker within ", kTimeLimit.count(), " s")};
  const auto output = os::read_whole(output_);
  if (!output) return output.error();
  if (*status == 0 && output->find(kConsent) != std::string::npos) return Result<>();
  if (*status == 0) return Error{"it is not a proxyd that can take over"};
  const std::string words = tidy(*output);
  if (words.empty()) return Error{concat("it ", os::describe_exit(*status))};
  return Error{WIFEXITED(*status) ? words : concat("it ", os::describe_exit(*status), ": ", words)};
}

Result<> answer_probe(const ConfigSource& source) {
  telemetry::set_error_log({}, telemetry::Level::error);  // the outcome says it all
  if (auto checked = check_state(); !checked) return checked;
  auto loaded = source();
  if (!loaded) return loaded.error();
  auto shape = CrewShape::of(loaded->config, loaded->warnings);
  if (!shape) return loaded->redactor.redact(shape.error());
  const Generation generation{.number = 1,
                              .config = std::move(loaded->config),
                              .wire = std::make_shared<const std::string>(std::move(loaded->wire)),
                              .shape = std::move(*shape)};
  if (auto readied = ready_a_worker(generation); !readied) return loaded->redactor.redact(readied.error());
  std::cout << kConsent << std::flush;
  return {};
}

}  // namespace proxyd::master
