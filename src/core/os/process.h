#pragma once

#include <sys/types.h>

#include <initializer_list>
#include <optional>
#include <string>

#include "core/base/result.h"
#include "core/os/fd.h"

namespace proxyd::os {

// Puts /dev/null on any of 0, 1 and 2 that is closed, so that no socket is ever taken for a log.
Result<> ensure_standard_descriptors();
void raise_descriptor_limit();
// What the limit leaves after a fifth is kept for backends, spool files and logs.
uint64_t descriptors_for_clients();
// Raises this process's limit as far as it may go. The kernel holds the user's total against it.
uint64_t claim_lockable_bytes();

// Leaves out what is shared with other processes, such as code.
std::optional<uint64_t> own_resident_bytes();

// Has the kernel send this process that signal when `parent` goes; false if it already has. A change of user
// undoes it.
bool signal_at_death_of(pid_t parent, int number);
// The same, with SIGKILL.
bool die_with_parent(pid_t parent);
// Whether or not it has been reaped. It need not be a child.
bool has_ended(pid_t process);
// "exited with status 1", from a status of waitpid().
std::string describe_exit(int status);

void ignore_signals(std::initializer_list<int> signals);
// Blocks `signals`, and returns a non-blocking descriptor for take_signal().
Result<Fd> capture_signals(std::initializer_list<int> signals);
std::optional<int> take_signal(int captured);

}  // namespace proxyd::os
