#include "handlers/auth/password_checker.h"

#include <sys/resource.h>
#include <unistd.h>

namespace proxyd::auth {
namespace {

constexpr io::PoolLimits kCheckerLimits{.max_threads = 2, .queue = 1024};
// A browser may open this many streams with one new login.
constexpr size_t kLongestLine = 256;
constexpr int kLowerPriorityBy = 10;

// So that a flood of guesses takes only the CPU time that the loops leave. On Linux a priority belongs to a
// thread.
void yield_to_loops() {
  [[maybe_unused]] const int failed =
      setpriority(PRIO_PROCESS, static_cast<id_t>(gettid()),
                  getpriority(PRIO_PROCESS, static_cast<id_t>(getpid())) + kLowerPriorityBy);
}

}  // namespace

// It owns all that it uses, since the thread may outlive the request and the config.
struct PasswordChecker::Check {
  std::shared_ptr<const PasswordFile> file;
  std::string user;
  std::string password;
  Verdict verdict = Verdict::overloaded;  // stays so if the work runs out of memory
};

PasswordChecker::PasswordChecker(io::Loop& loop) : loop_(loop), pool_(loop, "auth", kCheckerLimits) {}

bool PasswordChecker::remembers(const PasswordFile& file, const http::BasicCredentials& login) {
  const std::string* hash = file.hash_of(login.user);
  return hash != nullptr && cache_.contains(*hash, login.password, loop_.now());
}

bool PasswordChecker::check(Waiter& waiter, ClientKey client) {
  const auto [entry, is_new] = lines_.try_emplace(client);
  size_t length = 0;
  for ([[maybe_unused]] const Waiter& earlier : entry->second.waiting) ++length;
  if (length >= kLongestLine) return false;
  entry->second.waiting.push_back(waiter);
  if (is_new) start_next(client);
  return true;
}

// A verdict may lead to another check() for the same client, which then joins this line.
void PasswordChecker::start_next(ClientKey client) {
  Line& line = lines_.at(client);
  while (Waiter* waiter = line.waiting.pop_front()) {
    const bool is_known = remembers(*waiter->file(), waiter->credentials());
    if (!is_known && submit(*waiter, line, client)) return;
    waiter->on_verdict(is_known ? Verdict::accepted : Verdict::overloaded);
  }
  lines_.erase(client);
}

bool PasswordChecker::submit(Waiter& waiter, Line& line, ClientKey client) {
  const http::BasicCredentials login = waiter.credentials();
  const auto check =
      std::make_shared<Check>(Check{waiter.file(), std::string(login.user), std::string(login.password)});
  line.task = pool_.submit(
      [check] {
        yield_to_loops();
        check->verdict =
            check->file->verify(check->user, check->password) ? Verdict::accepted : Verdict::refused;
      },
      [this, check, client](const std::exception_ptr& /*thrown*/) { on_checked(*check, client); }, client);
  if (line.task) line.running.push_back(waiter);
  return static_cast<bool>(line.task);
}

void PasswordChecker::on_checked(const Check& check, ClientKey client) {
  if (check.verdict == Verdict::accepted)
    cache_.add(*check.file->hash_of(check.user), check.password, loop_.now());
  if (Waiter* waiter = lines_.at(client).running.pop_front()) waiter->on_verdict(check.verdict);
  start_next(client);
}

}  // namespace proxyd::auth
