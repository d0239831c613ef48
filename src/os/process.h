#pragma once

#include <sys/types.h>

#include <initializer_list>
#include <optional>
#include <string>
#include <vector>

#include "base/result.h"
#include "os/fd.h"

namespace proxyd::os {

// Where a child of spawn_self() finds the first descriptor that it was given. The others follow.
inline constexpr int kInheritedFd = 3;

// Puts /dev/null on any of 0, 1 and 2 that is closed, so that no socket is ever taken for a log.
Result<> ensure_standard_descriptors();
void raise_descriptor_limit();
// What the limit leaves after a fifth is kept for backends, spool files and logs.
uint64_t descriptors_for_clients();

// Runs this very build again, even if its file has been replaced. The child gets the standard descriptors,
// `inherited` and the signal mask. Only for a process with one thread.
Result<pid_t> spawn_self(std::vector<std::string> arguments, std::vector<int> inherited);
// Has the kernel kill this process when `parent` goes; false if it already has. A change of user undoes it.
bool die_with_parent(pid_t parent);
// "exited with status 1", from a status of waitpid().
std::string describe_exit(int status);

void ignore_signals(std::initializer_list<int> signals);
// Blocks `signals`, and returns a non-blocking descriptor for take_signal().
Result<Fd> capture_signals(std::initializer_list<int> signals);
std::optional<int> take_signal(int captured);

}  // namespace proxyd::os
